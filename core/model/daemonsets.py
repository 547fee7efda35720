"""DaemonSets, and the pod that their controller would make."""

from msgspec.structs import replace

from core.model.objects import ApiObject, Meta, Value
from core.model.pods import Pod, PodSpec
from core.model.taints import Toleration


def _tolerating(name: str, effect: str = "NoSchedule") -> Toleration:
    return Toleration(f"node.kubernetes.io/{name}", "Exists", effect=effect)


_ADDED_TOLERATIONS = (
    _tolerating("not-ready", "NoExecute"),
    _tolerating("unreachable", "NoExecute"),
    _tolerating("disk-pressure"),
    _tolerating("memory-pressure"),
    _tolerating("pid-pressure"),
    _tolerating("unschedulable"),
)
_ON_HOST_NETWORK = (_tolerating("network-unavailable"),)

# What a new node sheds by itself as it starts.
STARTING_UP = (
    _tolerating("not-ready"),
    *_ON_HOST_NETWORK,
    Toleration("node.cloudprovider.kubernetes.io/uninitialized", "Exists"),
)


class PodTemplate(Value, frozen=True):
    metadata: Meta = Meta()
    spec: PodSpec = PodSpec()


class DaemonSetSpec(Value, frozen=True):
    template: PodTemplate = PodTemplate()


class DaemonSet(ApiObject, frozen=True):
    API_VERSION = "apps/v1"
    PLURAL = "daemonsets"

    spec: DaemonSetSpec = DaemonSetSpec()

    def model_pod(self) -> Pod:
        """Less its volumes, which name no claim of its own yet, and its pin to a node."""
        template = self.spec.template
        added = _ADDED_TOLERATIONS + (_ON_HOST_NETWORK if template.spec.host_network else ())
        return Pod(
            Meta(namespace=self.metadata.namespace, labels=template.metadata.labels),
            replace(template.spec, tolerations=template.spec.tolerations + added, volumes=()),
        )
