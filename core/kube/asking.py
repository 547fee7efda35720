"""One-off questions to the API server. Each raises `KubeError` if it gets no answer."""

from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from core.kube.calls import Request
from core.kube.replies import expect
from core.kube.reviews import Caller, may
from core.kube.transport import Transport
from core.kube.watch import Change, Watch
from core.model.objects import ApiObject

T = TypeVar("T")
K = TypeVar("K", bound=ApiObject)

_SECONDS = 35  # Longer than any one admission webhook may take.


async def listed(
    transport: Transport,
    kind: type[K],
    namespace: str = "",
    *,
    fields: str = "",
    labels: str = "",
    may_lag: bool = False,
) -> list[K]:
    found: dict[str, K] = {}

    def keep(change: Change) -> None:
        if isinstance(subject := change.object, kind):
            found[subject.metadata.key] = subject

    watch = Watch(
        kind, namespace=namespace, field_selector=fields, label_selector=labels, may_lag=may_lag
    )
    await transport.sync(watch, keep)
    return list(found.values())


async def named(transport: Transport, kind: type[K], name: str, namespace: str = "") -> K | None:
    """It lists, so that it is retried as a list is when the server is busy."""
    found = await listed(transport, kind, namespace, fields=f"metadata.name={name}")
    return found[0] if found else None


async def posted(transport: Transport, path: str, body: dict[str, Any], answer: type[T]) -> T:
    request = Request("POST", path, _SECONDS, msgspec.json.encode(body))
    return expect(await transport.send(request), answer)


@dataclass(frozen=True, slots=True, order=True)
class Right:
    """One verb on one resource, as RBAC spells them. An empty namespace or name means every one."""

    verb: str
    resource: str
    group: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        where = f"in {self.namespace}" if self.namespace else ""
        return " ".join(filter(None, (self.verb, self.resource, self.name, where)))


async def account_may(transport: Transport, namespace: str, account: str, right: Right) -> bool:
    """Whether a ServiceAccount has that right."""
    resource, _, subresource = right.resource.partition("/")
    accounts = "system:serviceaccounts"
    groups = accounts, f"{accounts}:{namespace}", "system:authenticated"
    caller = Caller(f"system:serviceaccount:{namespace}:{account}", groups=groups)
    asked = msgspec.to_builtins(right) | {"resource": resource, "subresource": subresource}
    return await may(transport.send, caller, resourceAttributes=asked)
