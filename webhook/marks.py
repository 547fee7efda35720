"""The labels, annotations and owners that the scheduler believes, and the changes to them.

The chart's `matchConditions` name the same keys, so that no other edit calls the webhook.
"""

from collections.abc import Iterable

from core.model import keys
from core.model.objects import Meta
from core.model.placeholders import is_flagged

FILING_LABELS = (
    keys.APP_ID,
    keys.SHORT_APP_ID,
    keys.SPARK_APP_ID,
    keys.QUEUE,
    keys.SHORT_QUEUE,
    keys.VOLCANO_QUEUE,
)
FILING_ANNOTATIONS = (
    keys.APP_ID,
    keys.QUEUE,
    keys.VOLCANO_QUEUE,
    keys.VOLCANO_SCHEDULING_QUEUE,
    keys.VOLCANO_GROUP,
)

_PLACEHOLDER_ANNOTATIONS = (keys.PLACEHOLDER, keys.PUBLIC_PLACEHOLDER)
_OURS = "corral/"
_TENANTS = (keys.GANG, keys.DISRUPTION)
_TENANTS_PREFIX = "corral/topology-"


def is_schedulers(annotation: str) -> bool:
    """Whether only the scheduler may write it on a pod."""
    if annotation.startswith(_OURS):
        return annotation not in _TENANTS and not annotation.startswith(_TENANTS_PREFIX)
    return annotation in _PLACEHOLDER_ANNOTATIONS


def filing_changes(old: Meta, new: Meta) -> list[str]:
    """Each key that differs among those that choose the application and the queue."""
    return _changes(old, new, FILING_LABELS, FILING_ANNOTATIONS)


def user_changes(old: Meta, new: Meta) -> list[str]:
    return _changes(old, new, [keys.USERNAME], [keys.USER_INFO])


def scheduler_changes(old: Meta, new: Meta) -> list[str]:
    labels = [keys.SHORT_PLACEHOLDER] if is_flagged(old) != is_flagged(new) else []
    return _changes(old, new, labels, filter(is_schedulers, old.annotations | new.annotations))


def daemon_sets(meta: Meta) -> set[tuple[str, bool]]:
    return {(each.uid, each.controller) for each in meta.owner_references if each.is_daemon_set}


def _changes(old: Meta, new: Meta, labels: Iterable[str], annotations: Iterable[str]) -> list[str]:
    return [
        *(f"label {key}" for key in labels if old.labels.get(key) != new.labels.get(key)),
        *(
            f"annotation {key}"
            for key in annotations
            if old.annotations.get(key) != new.annotations.get(key)
        ),
    ]
