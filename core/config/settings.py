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
    """The text under each field is its entry in the manual."""

    scheduler_names: tuple[str, ...] = ("corral", "yunikorn")
    """The scheduler names that Corral serves. The webhook writes the first onto pods. Pods that
    still carry a name you remove are no longer scheduled."""
    unique_application_ids: bool = False
    """Makes each pod that names no application an application of its own. Otherwise a namespace's
    pods share one."""
    node_selector: pools.Selector = ()
    """The selector of the default node pool, as `key=value,key2=value2`."""
    tolerations: tuple[pools.PoolToleration, ...] = ()
    """The tolerations of the default node pool, as a JSON list."""
    partition: Partition = DEFAULT_PARTITION
    """The queue file. Without one, each namespace gets a queue with no quota."""
    volume_bind_seconds: float = 600
    """How long a pod keeps its place on a node while its volume claims are bound. A Go duration,
    such as `90s` or `1h30m`."""
    volume_bind_attempts: int = 3
    """How many such timeouts fail the pod. `0` never gives up."""
    policy_group: str = "queues"
    """The ConfigMap key of the queue file, without `.yaml`."""
    gangs_disabled: bool = False
    """Ignores every gang definition, so that all pods are scheduled one by one."""
    placeholder_image: str = "registry.k8s.io/pause:3.7"
    """The image that placeholder pods run."""
    placeholder_user: int = 0
    """The `runAsUser` of placeholder pods. `0` means unset."""
    placeholder_group: int = 0
    """The `runAsGroup` of placeholder pods. `0` means unset."""
    placeholder_fs_group: int = 0
    """The `fsGroup` of placeholder pods. `0` means unset."""
    process_namespaces: Patterns = ()
    """Regular expressions. If any are given, a namespace is managed only if it matches one."""
    bypass_namespaces: Patterns = ("^kube-system$",)
    """Regular expressions for namespaces that are not to be managed."""
    label_namespaces: Patterns = ()
    """Regular expressions. If any are given, pods get application and queue labels only in the
    managed namespaces that match one."""
    no_label_namespaces: Patterns = ()
    """Regular expressions for namespaces whose pods get no application or queue labels."""
    bypass_auth: bool = False
    """Records no creator on pods, and lets anyone name any user."""
    trust_controllers: bool = True
    """Lets the `systemUsers` pass a template's user on to its pods. With `false`, a controller's
    pods run as the controller."""
    system_users: Patterns = ("^system:serviceaccount:kube-system:",)
    """Regular expressions for the user names of Kubernetes' controllers."""
    external_users: Patterns = ()
    """Regular expressions for callers who may submit work in any user's name."""
    external_groups: Patterns = ()
    """Regular expressions for groups whose members may submit work in any user's name."""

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
