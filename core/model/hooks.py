"""Admission webhook configurations."""

from core.model.objects import ApiObject, Meta, Value
from core.model.selectors import LabelSelector

NAME = "corral"  # Of both of our own.
# On the mutating configuration. With a flag, replicas would disagree during a rolling update.
EXTERNAL_SECRET = "corral/external-secret"


class ClientConfig(Value, frozen=True):
    ca_bundle: bytes = b""


class MatchCondition(Value, frozen=True):
    expression: str = ""


class Hook(Value, frozen=True):
    name: str = ""
    namespace_selector: LabelSelector = LabelSelector()
    client_config: ClientConfig = ClientConfig()
    match_conditions: tuple[MatchCondition, ...] = ()


class Manager(Value, frozen=True):
    manager: str = ""


class ManagedMeta(Meta, frozen=True):
    managed_fields: tuple[Manager, ...] = ()


class Registration(ApiObject, frozen=True):
    API_VERSION = "admissionregistration.k8s.io/v1"
    PLURAL = "mutatingwebhookconfigurations"

    metadata: ManagedMeta = ManagedMeta()
    webhooks: tuple[Hook, ...] = ()

    @property
    def bundles(self) -> list[bytes]:
        return [hook.client_config.ca_bundle for hook in self.webhooks]

    @property
    def external_secret(self) -> str:
        return self.metadata.annotations.get(EXTERNAL_SECRET, "")


class Validation(Registration, frozen=True):
    """The hook for settings, which needs only its `caBundle`."""

    PLURAL = "validatingwebhookconfigurations"
