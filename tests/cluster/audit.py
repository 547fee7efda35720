"""Which of the chart's permissions the cluster tests use, read from the API servers' audit logs."""

import itertools
import json
from dataclasses import replace

from core.kube.asking import Right

_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
    ],
}
_serial = itertools.count()


def audit_flags(folder):
    """For one API server. Impersonation leaves no trace, so only a real token counts."""
    policy = folder / "policy.json"
    policy.write_text(json.dumps(_POLICY))
    return [f"--audit-policy-file={policy}", f"--audit-log-path={folder}/{next(_serial)}.log"]


def requests_by(account, folder):
    """The rights that an account's requests took, with its own namespace called `corral`."""
    found = set()
    for log in folder.glob("*.log"):
        # The last line may be half written.
        for event in map(json.loads, log.read_text().split("\n")[:-1]):
            *_, home, name = event["user"]["username"].split(":")
            is_allowed = event.get("annotations", {}).get("authorization.k8s.io/decision")
            if name != account or is_allowed != "allow" or not (ref := event.get("objectRef")):
                continue
            verb, subresource = event["verb"], ref.get("subresource")
            right = Right(
                verb,
                ref["resource"] + (f"/{subresource}" if subresource else ""),
                ref.get("apiGroup", ""),
                "corral" if ref.get("namespace") == home else "",
                # The log names what was posted, but authorization came before the body was read.
                "" if verb == "create" and not subresource else ref.get("name", ""),
            )
            found.add(right)
            # An apply or an update that makes its object is authorized as a create too.
            if event["responseStatus"]["code"] == 201:
                found.add(replace(right, verb="create"))
    return found


def count_requests(folder, resource):
    """The finished requests of any ServiceAccount, leaving watches aside."""
    lines = (line for log in folder.glob("*.log") for line in log.read_text().split("\n"))
    return sum(
        f'"resource":"{resource}"' in line and '"verb":"watch"' not in line for line in lines
    )


def needless(grants, requests):
    """The grants whose removal would have refused no request."""
    needed = set()
    for request in requests:
        namespaces, names = {"", request.namespace}, {"", request.name}
        covering = grants & {
            replace(request, namespace=namespace, name=name)
            for namespace, name in itertools.product(namespaces, names)
        }
        if len(covering) == 1:
            needed |= covering
    return grants - needed
