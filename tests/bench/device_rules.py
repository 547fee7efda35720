"""The validator's rules about device claims: reserved, on the node, as asked, given out once."""

from collections import Counter

from tests.bench.devices import SELECTORS
from tests.bench.placement import admits, name_of


def devices(placement):
    published, given = {}, Counter()
    for (kind, _), each in placement.others.items():
        if kind == "ResourceSlice":
            spec = each["spec"]
            for device in spec["devices"]:
                key = spec["driver"], spec["pool"]["name"], device["name"]
                published[key] = spec["nodeName"], device["attributes"]
        elif kind == "ResourceClaim":
            given.update(_devices_of(each))
    yield from (f"{'/'.join(key)} is given out {n} times" for key, n in given.items() if n > 1)
    for pod, node in placement.pairs():
        made = pod.get("status", {}).get("resourceClaimStatuses", ())
        if len(made) != len(pod["spec"].get("resourceClaims", ())):
            yield f"{name_of(pod)} was bound before its claim was made"
        for entry in made:
            name = f"{pod['metadata']['namespace']}/{entry['resourceClaimName']}"
            if fault := _fault(placement.others["ResourceClaim", name], pod, node, published):
                yield f"the claim of {name_of(pod)} {fault}"


def _devices_of(claim):
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", ())
    return [(each["driver"], each["pool"], each["device"]) for each in results]


def _fault(claim, pod, node, published):
    status, wanted = claim.get("status", {}), claim["spec"]["devices"]
    if pod["metadata"]["uid"] not in [each["uid"] for each in status.get("reservedFor", ())]:
        return "is not reserved for it"
    if "resource.kubernetes.io/delete-protection" not in claim["metadata"].get("finalizers", ()):
        return "has no finalizer"
    found = [published.get(key, ("", {})) for key in _devices_of(claim)]
    reach = status["allocation"].get("nodeSelector")
    if not reach or not admits(reach, node) or {where for where, _ in found} != {name_of(node)}:
        return f"is not for {name_of(node)}"
    (request,) = (each["exactly"] for each in wanted["requests"])
    if len(found) != request["count"]:
        return f"has {len(found)} devices, and asks for {request['count']}"
    for selector in request.get("selectors", ()):
        if not all(
            SELECTORS[selector["cel"]["expression"]](a["model"]["string"]) for _, a in found
        ):
            return "has a device that its selector refuses"
    if wanted.get("constraints") and len({each["numa"]["int"] for _, each in found}) > 1:
        return "has devices on two NUMA nodes"
    return ""
