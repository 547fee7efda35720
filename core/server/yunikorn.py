"""What is left of YuniKorn. Two schedulers of one name would hand out the same room."""

from dataclasses import dataclass

from core.config.keeper import Keeper
from core.kube.asking import Right, account_may, listed, named
from core.kube.credentials import Credentials
from core.kube.transport import Transport
from core.model import keys
from core.model.errors import InvalidInput
from core.model.hooks import Registration, Validation
from core.model.objects import ApiObject, ConfigMap, Value
from core.server.sources import NOT_ENDED

YUNIKORN = "yunikorn"

_SCHEDULER_LABELS = "app=yunikorn,component=yunikorn-scheduler"
_HOOKS = {
    Registration: "yunikorn-admission-controller-mutations",
    Validation: "yunikorn-admission-controller-validations",
}
_BIND_ANYWHERE = Right("create", "pods/binding")


class _Account(Value, frozen=True):
    service_account_name: str = "default"


class _Pod(ApiObject, frozen=True):
    PLURAL = "pods"

    spec: _Account = _Account()


@dataclass(frozen=True, slots=True)
class Remnant:
    what: str
    removal: str  # A command.


async def remnants(transport: Transport, system_namespace: str) -> list[Remnant]:
    found = [
        Remnant(
            f"YuniKorn's scheduler pod {pod.metadata.key}",
            f"kubectl -n {pod.metadata.namespace} scale deployment yunikorn-scheduler --replicas=0",
        )
        for pod in await _schedulers(transport, system_namespace)
    ]
    for kind, name in _HOOKS.items():
        if await named(transport, kind, name):
            what = f"YuniKorn's webhook configuration {name}"
            found.append(Remnant(what, f"kubectl delete {kind.PLURAL} {name}"))
    return found


async def settings_configmaps(transport: Transport, system_namespace: str) -> list[ConfigMap]:
    """All that a `Keeper` needs."""
    names = (*keys.SETTINGS_CONFIGMAPS, keys.STATE_CONFIGMAP)
    found = [await named(transport, ConfigMap, name, system_namespace) for name in names]
    return [each for each in found if each]


async def refuse_beside_yunikorn(credentials: Credentials, system_namespace: str) -> None:
    """Raises `InvalidInput`, saying what to remove, if both would serve the name `yunikorn`."""
    keeper = Keeper()
    # The scheduler's own transport posts nothing, not even a question, without the Lease.
    async with Transport(credentials) as transport:
        if not (found := await remnants(transport, system_namespace)):
            return
        keeper.update(await settings_configmaps(transport, system_namespace))
    if YUNIKORN in keeper.settings.scheduler_names:
        steps = "; ".join(f"{each.what} ({each.removal})" for each in found)
        raise InvalidInput(
            f"Corral serves the scheduler name {YUNIKORN}, and YuniKorn is still here. "
            f"Stop its admission controller, and remove: {steps}"
        )


async def _schedulers(transport: Transport, system_namespace: str) -> list[_Pod]:
    """Any tenant can write the labels, and must not be able to keep Corral from starting.

    So outside the operator's own namespaces, a pod counts only if it could bind others.
    """
    pods = await listed(transport, _Pod, fields=NOT_ENDED, labels=_SCHEDULER_LABELS, may_lag=True)
    accounts = {(pod.metadata.namespace, pod.spec.service_account_name) for pod in pods}
    real = {
        (namespace, account)
        for namespace, account in accounts
        if namespace in (YUNIKORN, system_namespace)
        or await account_may(transport, namespace, account, _BIND_ANYWHERE)
    }
    return [pod for pod in pods if (pod.metadata.namespace, pod.spec.service_account_name) in real]
