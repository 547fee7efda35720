"""Which application and queue a pod names, by YuniKorn's order of precedence."""

from core.model import keys, volcano
from core.model.objects import Meta

_UNIQUE_SUFFIX = "-uniqueautogen"
_LABEL_LENGTH = 63


def named_application(meta: Meta) -> str:
    """The application id written on a pod or template, or an empty string."""
    labels = meta.labels
    return (
        labels.get(keys.APP_ID)
        or meta.annotations.get(keys.APP_ID)
        or labels.get(keys.SHORT_APP_ID)
        or labels.get(keys.SPARK_APP_ID, "")
    )


def generated_application(namespace: str, *, unique: bool) -> str:
    """The id for a pod that names none. Admission has no UID yet, so `unique` writes a marker."""
    if unique:
        return namespace[:26] + _UNIQUE_SUFFIX
    # A cut may end on a dash, which a label value cannot.
    return f"yunikorn-{namespace}-autogen"[:_LABEL_LENGTH].rstrip("-")


def is_generated(meta: Meta) -> bool:
    """Whether a stored pod's id, if it has one, is none that its owner chose."""
    name = named_application(meta)
    shared = generated_application(meta.namespace, unique=False)
    return name in ("", shared) or name.endswith(_UNIQUE_SUFFIX)


def application_of(meta: Meta, *, unique: bool) -> str:
    """The id that the scheduler files a stored pod under."""
    name = named_application(meta) or generated_application(meta.namespace, unique=unique)
    if name.endswith(_UNIQUE_SUFFIX):
        return f"{name.removesuffix(_UNIQUE_SUFFIX)}-{meta.uid}"
    return name


def requested_queue(meta: Meta) -> str:
    labels = meta.labels
    return (
        labels.get(keys.QUEUE)
        or meta.annotations.get(keys.QUEUE)
        or labels.get(keys.SHORT_QUEUE)
        or volcano.queue_on(meta)
    )
