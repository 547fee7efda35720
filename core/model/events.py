"""Facts that the engine is told."""

from dataclasses import dataclass

from core.model.objects import ApiObject


@dataclass(frozen=True, slots=True)
class Observed:
    """An object is new or has changed. A name with a new UID is preceded by `Deleted`."""

    object: ApiObject


@dataclass(frozen=True, slots=True)
class Deleted:
    """An object is gone. After a relist, only its name, namespace and UID are known."""

    object: ApiObject


@dataclass(frozen=True, slots=True)
class BindDelayed:
    """A Binding's outcome is unknown and it is being sent again. Its room stays taken."""

    uid: str
    cause: str


@dataclass(frozen=True, slots=True)
class BindRejected:
    """A Binding did not land and never will. One that lands is reported by the watch alone."""

    uid: str
    cause: str
    # It has another node, which the watch is yet to show.
    is_bound: bool = False


@dataclass(frozen=True, slots=True)
class PatchRejected:
    """The API server refused a `Patch`, though the object had not changed."""

    target: ApiObject
    cause: str


@dataclass(frozen=True, slots=True)
class CreateRejected:
    key: str
    cause: str


@dataclass(frozen=True, slots=True)
class DeleteRejected:
    uid: str
    cause: str


Rejection = BindRejected | PatchRejected | CreateRejected | DeleteRejected
Event = Observed | Deleted | BindDelayed | Rejection
