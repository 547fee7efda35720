"""Who is calling, and what Corral takes their word for."""

from dataclasses import dataclass

from core.config.patterns import any_found
from core.config.settings import Settings
from webhook.review import UserInfo

# The identity of every built-in controller where they have no ServiceAccounts of their own.
CONTROLLER_MANAGER = "system:kube-controller-manager"
DAEMON_SET_CONTROLLERS = (
    "system:serviceaccount:kube-system:daemon-set-controller",
    CONTROLLER_MANAGER,
)
_MAY_MIRROR = ("system:nodes", "system:masters")


def scheduler_account(system_namespace: str) -> str:
    return f"system:serviceaccount:{system_namespace}:corral-scheduler"


@dataclass(slots=True)
class Caller:
    info: UserInfo
    settings: Settings
    is_scheduler: bool

    @property
    def is_controller(self) -> bool:
        name = self.info.username
        return name == CONTROLLER_MANAGER or any_found(self.settings.system_users, name)

    @property
    def runs_daemon_sets(self) -> bool:
        return self.info.username in DAEMON_SET_CONTROLLERS

    @property
    def may_mirror(self) -> bool:
        return any(group in _MAY_MIRROR for group in self.info.groups)

    @property
    def may_name_users(self) -> bool:
        settings = self.settings
        return (
            self.is_scheduler
            or (settings.trust_controllers and self.is_controller)
            or any_found(settings.external_users, self.info.username)
            or any(any_found(settings.external_groups, group) for group in self.info.groups)
        )
