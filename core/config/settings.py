"""The table of settings: each key, its parser and its default. Unknown keys are ignored."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from core.config import pools, values
from core.config.configmaps import Entry
from core.config.partition import DEFAULT_PARTITION, Partition
from core.config.patterns import Patterns, parse_patterns
from core.config.queue_file import parse_queue_file
from core.model.annotations import trimmed
from core.model.errors import InvalidInput

QUEUE_FILE = "queues.yaml"
POLICY_GROUP = "service.policyGroup"


@dataclass(frozen=True, slots=True)
class Settings:
    scheduler_names: tuple[str, ...] = ("corral", "yunikorn")
    unique_application_ids: bool = False
    node_selector: pools.Selector = ()
    tolerations: tuple[pools.PoolToleration, ...] = ()
    partition: Partition = DEFAULT_PARTITION
    volume_bind_seconds: float = 600
    volume_bind_attempts: int = 3
    policy_group: str = "queues"
    gangs_disabled: bool = False
    placeholder_image: str = "registry.k8s.io/pause:3.7"
    # Zero is unset.
    placeholder_user: int = 0
    placeholder_group: int = 0
    placeholder_fs_group: int = 0
    process_namespaces: Patterns = ()
    bypass_namespaces: Patterns = ("^kube-system$",)
    label_namespaces: Patterns = ()
    no_label_namespaces: Patterns = ()
    bypass_auth: bool = False
    trust_controllers: bool = True
    system_users: Patterns = ("^system:serviceaccount:kube-system:",)
    external_users: Patterns = ()
    external_groups: Patterns = ()

    @property
    def default_pool(self) -> pools.NodePool:
        return pools.NodePool(self.node_selector, self.tolerations)


# ConfigMap key: (field of Settings, parser)
KEYS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "service.schedulerNames": ("scheduler_names", values.scheduler_names),
    POLICY_GROUP: ("policy_group", values.policy_group),
    "service.disableGangScheduling": ("gangs_disabled", values.boolean),
    "service.placeholderImage": ("placeholder_image", values.image),
    "service.placeholderRunAsUser": ("placeholder_user", values.numeric_id),
    "service.placeholderRunAsGroup": ("placeholder_group", values.numeric_id),
    "service.placeholderFsGroup": ("placeholder_fs_group", values.numeric_id),
    "service.volumeBindTimeout": ("volume_bind_seconds", values.duration_seconds),
    "service.volumeBindAttempts": ("volume_bind_attempts", values.count),
    "admissionController.filtering.generateUniqueAppId": ("unique_application_ids", values.boolean),
    "admissionController.filtering.processNamespaces": ("process_namespaces", parse_patterns),
    "admissionController.filtering.bypassNamespaces": ("bypass_namespaces", parse_patterns),
    "admissionController.filtering.labelNamespaces": ("label_namespaces", parse_patterns),
    "admissionController.filtering.noLabelNamespaces": ("no_label_namespaces", parse_patterns),
    "admissionController.accessControl.bypassAuth": ("bypass_auth", values.boolean),
    "admissionController.accessControl.trustControllers": ("trust_controllers", values.boolean),
    "admissionController.accessControl.systemUsers": ("system_users", parse_patterns),
    "admissionController.accessControl.externalUsers": ("external_users", parse_patterns),
    "admissionController.accessControl.externalGroups": ("external_groups", parse_patterns),
    "admissionController.nodeSelector": ("node_selector", pools.parse_selector),
    "admissionController.tolerations": ("tolerations", pools.parse_tolerations),
}


def queue_file_key(entries: Mapping[str, Entry]) -> str:
    with suppress(KeyError, InvalidInput):
        return f"{read_value(POLICY_GROUP, entries[POLICY_GROUP])}.yaml"
    return QUEUE_FILE


def chosen_entries(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """Those that Corral reads, with the queue file under `QUEUE_FILE` whatever its own key."""
    names = {QUEUE_FILE: queue_file_key(entries)} | {key: key for key in KEYS}
    return {key: entries[name] for key, name in names.items() if name in entries}


def read_value(key: str, entry: Entry) -> Any:
    if key == QUEUE_FILE:
        return parse_queue_file(entry.text())
    return KEYS[key][1](trimmed(entry.text()))


def parse_entries(entries: Mapping[str, Entry]) -> tuple[Settings, dict[str, str]]:
    """The settings with each bad value left at its default, and what is wrong with those."""
    fields: dict[str, Any] = {}
    problems: dict[str, str] = {}
    for key, entry in entries.items():
        if field := "partition" if key == QUEUE_FILE else key in KEYS and KEYS[key][0]:
            try:
                fields[field] = read_value(key, entry)
            except InvalidInput as error:
                problems[key] = f"{entry.place}: {error}"
    return Settings(**fields), problems
