"""List and watch one kind of object: a state machine without I/O.

A transport repeats this for ever, and passes on each event as it is yielded:

    send `request(now)`; `feed` it b"" once the answer is 200, then each chunk of the body;
    call `ended(now)`. If any of that raises `KubeError`, sleep for `failed(error, now)` seconds.

Replayed in order, the events always rebuild what the API server holds. Only names and UIDs are
kept here, which is enough to turn a relist into a diff. Times are from any monotonic clock.
"""

import logging
from collections.abc import Iterator
from functools import cache
from random import Random
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import msgspec

from core.kube.calls import Backoff, Request
from core.kube.decoding import decode
from core.kube.errors import ApiError, KubeError, Unreachable, status_of
from core.model.events import Deleted, Observed
from core.model.objects import ApiObject, Meta, Value

log = logging.getLogger(__name__)

Change = Observed | Deleted
T = TypeVar("T")

_PAGE_SIZE = 2000
_LIST_SECONDS = 70  # The API server gives up after 60.
# Bookmarks are not promised, so only silence past the watch's own end shows a dead connection.
_WATCH_SECONDS = (120, 240)
_GRACE_SECONDS = 15
_OPEN_SECONDS = 5  # For this long, a watch that has not opened yet still counts as current.
_REPLAY_SECONDS = 1  # The shortest watch that can be asked for.
_BACKOFF = Backoff(0.8, 30)
_STEADY_SECONDS = 10  # A request that lasted this long ends a run of failures.
_UNSERVED_SECONDS = 300  # An upgrade of the cluster may bring the kind.
_REFUSALS_COUNTED = 3
_FIRST_LIST_RETRIES = 5
_MAX_LINE_BYTES = 64 * 2**20


class _Identity(Value, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _Stub(Value, frozen=True):
    """As much as can be read of an object that does not decode, or of a Status."""

    metadata: _Identity = _Identity()
    code: int = 0
    message: str = ""


class _PageMeta(Value, frozen=True):
    resource_version: str
    next: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct, Generic[T]):
    metadata: _PageMeta
    items: list[T] | None


class _Line(msgspec.Struct, Generic[T], gc=False):
    type: str
    object: T


_STUB_DECODER = msgspec.json.Decoder(_Stub)


@cache
def _decoder(kind: type, envelope: Any = None) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(envelope[kind] if envelope else kind)


class Watch:
    """`synced` once the first list is whole; `current` while no relist or failure has it behind."""

    def __init__(
        self,
        kind: type[ApiObject],
        *,
        namespace: str = "",
        field_selector: str = "",
        label_selector: str = "",
        needs_proof: bool = False,
        random: Random | None = None,
    ) -> None:
        self.kind = kind
        self.synced = False
        self.current = False
        self.is_catching_up = False
        self._path = kind.path(namespace)
        self._selectors = {"fieldSelector": field_selector, "labelSelector": label_selector}
        self._needs_proof = needs_proof
        self._random = random or Random()
        self._line_decoder = _decoder(kind, _Line)
        self._uids: dict[str, str] = {}
        self._version = ""  # Empty while listing.
        self._next_page = ""
        self._unlisted: set[str] = set()
        self._buffer = bytearray()
        self._asked_at = 0.0
        self._first_tries = 0
        self._failures = 0
        self._was_refused = self._has_expired = self._is_unserved = False
        self._goal = ""  # The version to catch up with, once it is known.
        self._asked_from = ""

    def catch_up(self) -> None:
        """Set `is_catching_up` until all that is stored by now has been delivered.

        The transport must abandon its request. A relist would take far too long on a large
        cluster, so a list of one object gives the present version instead, and brings the server's
        cache up to it. Short watches follow, until one reaches that version or ends empty.

        Another API server may answer those, from a cache that lags. So with `needs_proof`, a watch
        that ends short of that version is followed by a relist after all. That is the lot of a
        quiet cluster: a busy one soon has an event to show.
        """
        self.is_catching_up = True
        self._goal = self._next_page = ""

    def clear(self) -> Iterator[Change]:
        """For a kind that is no longer served. The transport must abandon its request."""
        self._version = self._next_page = ""
        yield from map(self._forget, sorted(self._uids))

    @property
    def _seeks_goal(self) -> bool:
        return self.is_catching_up and bool(self._version) and not self._goal

    def request(self, now: float) -> Request:
        self._asked_at, self._asked_from = now, self._version
        self._buffer = bytearray()
        query: dict[str, object]
        if self._seeks_goal:
            deadline, query = _LIST_SECONDS, {"limit": 1}
        elif self._version:
            is_replay = self.is_catching_up
            seconds = _REPLAY_SECONDS if is_replay else self._random.randint(*_WATCH_SECONDS)
            deadline = seconds + _GRACE_SECONDS
            query = {
                "watch": "true",
                "allowWatchBookmarks": "true",
                "resourceVersion": self._version,
                "timeoutSeconds": seconds,
            }
        else:
            deadline = _LIST_SECONDS
            query = {"limit": _PAGE_SIZE, "continue": self._next_page}
        given = {name: value for name, value in (query | self._selectors).items() if value}
        opening = _OPEN_SECONDS if self.current else None
        return Request("GET", f"{self._path}?{urlencode(given)}", deadline, open_seconds=opening)

    def feed(self, chunk: bytes) -> Iterator[Change]:
        self._buffer += chunk
        if self._is_unserved:
            self._is_unserved = self.current = False
        if not self._version or self._seeks_goal:
            return
        self.current = True
        if b"\n" in chunk:
            *lines, self._buffer = self._buffer.split(b"\n")
            for line in lines:
                yield from self._read_line(line)
            self._check_goal()
        elif len(self._buffer) > _MAX_LINE_BYTES:
            raise self._garbled("a line has no end")

    def ended(self, now: float) -> Iterator[Change]:
        if not self._version:
            yield from self._read_page()
        elif self._seeks_goal:
            self._goal = self._salvage(_Page, msgspec.Raw, self._buffer).metadata.resource_version
            self._check_goal()
        elif now - self._asked_at < 1:
            raise Unreachable("the API server closed the watch at once")
        else:
            self._failures = 0
            if self.is_catching_up and self._needs_proof:
                self._version = ""
            elif self._version == self._asked_from:
                self.is_catching_up = False

    def failed(self, error: KubeError, now: float) -> float:
        """Take note of a failure, and say for how many seconds to pause."""
        if self._takes_as_empty(error):
            return _UNSERVED_SECONDS
        self.current = False
        had_expired = self._has_expired
        self._has_expired = isinstance(error, ApiError) and (
            # The second is how a cluster restored from a backup answers.
            error.status == 410 or "Too large resource version" in error.message
        )
        if self._has_expired:
            self._version = self._next_page = ""
        # An expiry comes from a server that works again, so earlier failures no longer count.
        is_back = self._has_expired and not had_expired
        was_steady = now - self._asked_at >= _STEADY_SECONDS
        self._failures = 1 if is_back or was_steady else self._failures + 1
        # A restarting server refuses connections, at no cost to itself, and then expires watches.
        was_refused = self._was_refused
        self._was_refused = isinstance(error, Unreachable) and not error.sent
        if self._was_refused or was_refused:
            self._failures = min(self._failures, _REFUSALS_COUNTED if self._was_refused else 1)
        pause = _BACKOFF.seconds(self._failures, error, self._random)
        verb = "watching" if self._version else "listing"
        log.warning("%s %s again in %.1f s: %s", verb, self.kind.PLURAL, pause, error)
        return pause

    def _takes_as_empty(self, error: KubeError) -> bool:
        """Objects that were seen may still exist, so with any of those a 404 is a failure."""
        if not self.kind.IS_OPTIONAL or status_of(error) != 404 or self._uids:
            return False
        if not self._is_unserved:
            log.info("the cluster serves no %s in %s", self.kind.PLURAL, self.kind.API_VERSION)
        self._version = self._next_page = ""
        self._is_unserved = self.synced = self.current = True
        self.is_catching_up = False
        return True

    def _check_goal(self) -> None:
        """Versions are decimal numbers."""
        if self._goal and (len(self._version), self._version) >= (len(self._goal), self._goal):
            self.is_catching_up = False

    def first_list_failed(self, error: ApiError, now: float) -> float:
        """Like `failed`, but it raises the error unless the server is busy, and soon even then."""
        if self._takes_as_empty(error):
            return 0
        self._first_tries += 1
        is_busy = error.status in (410, 429) or error.retry_after_seconds
        if not is_busy or self._first_tries > _FIRST_LIST_RETRIES:
            raise error
        return self.failed(error, now)

    def _read_page(self) -> Iterator[Change]:
        body, self._buffer = self._buffer, bytearray()
        try:
            page = decode(_decoder(self.kind, _Page), body)
        except ValueError:
            page = self._salvage(_Page, msgspec.Raw, body)
        if not self._next_page:
            self._unlisted = set(self._uids)
        for item in page.items or ():
            yield from self._read_raw(item) if isinstance(item, msgspec.Raw) else self._saw(item)
        self._next_page = page.metadata.next
        if not self._next_page:
            for key in sorted(self._unlisted):
                yield self._forget(key)
            self._unlisted = set()
            self._version = page.metadata.resource_version
            self.synced = self.current = True
            self.is_catching_up = False

    def _read_line(self, line: bytearray) -> Iterator[Change]:
        try:
            event = decode(self._line_decoder, line)
        except ValueError:
            event = None
        if event is None or event.type == "ERROR":
            if line.strip():
                yield from self._read_odd_line(line)
            return
        meta = event.object.metadata
        if event.type == "DELETED":
            if self._uids.get(meta.key) == meta.uid:
                del self._uids[meta.key]
                yield Deleted(event.object)
            elif meta.key in self._uids:
                yield self._forget(meta.key)
        elif event.type != "BOOKMARK":
            yield from self._saw(event.object)
        self._version = meta.resource_version or self._version

    def _read_odd_line(self, line: bytearray) -> Iterator[Change]:
        event = self._salvage(_Line, msgspec.Raw, line)
        stub = self._stub(event.object)
        if event.type == "ERROR":
            raise ApiError(stub.code, stub.message)
        # A bookmark is a pod with `containers: null`, say, and carries only its version.
        if event.type in ("ADDED", "MODIFIED"):
            yield from self._read_raw(event.object)
        elif event.type == "DELETED" and (key := _key(stub)) in self._uids:
            yield self._forget(key)
        self._version = stub.metadata.resource_version or self._version

    def _read_raw(self, raw: msgspec.Raw) -> Iterator[Change]:
        """An object that may not decode. If it does not, its last good version stands."""
        try:
            decoded = decode(_decoder(self.kind), raw)
        except ValueError as error:
            stub = self._stub(raw)
            key = _key(stub)
            log.warning("skipping %s %s, which cannot be read: %s", self.kind.PLURAL, key, error)
            self._unlisted.discard(key)
            if self._uids.get(key, stub.metadata.uid) != stub.metadata.uid:
                yield self._forget(key)
        else:
            yield from self._saw(decoded)

    def _saw(self, seen: ApiObject) -> tuple[Change, ...]:
        key, uid = seen.metadata.key, seen.metadata.uid
        self._unlisted.discard(key)
        replaced = (self._forget(key),) if self._uids.get(key, uid) != uid else ()
        self._uids[key] = uid
        return (*replaced, Observed(seen))

    def _forget(self, key: str) -> Deleted:
        namespace, _, name = key.rpartition("/")
        return Deleted(self.kind(Meta(name=name, namespace=namespace, uid=self._uids.pop(key))))

    def _salvage(self, envelope: type, kind: type, text: bytearray) -> Any:
        try:
            return decode(_decoder(kind, envelope), text)
        except ValueError as error:
            raise self._garbled(error) from error

    def _stub(self, raw: msgspec.Raw) -> _Stub:
        try:
            return decode(_STUB_DECODER, raw)
        except ValueError as error:
            raise self._garbled(error) from error

    def _garbled(self, cause: object) -> KubeError:
        """Resuming would meet the same bytes again, so the next request is a fresh list."""
        self._version = self._next_page = ""
        return Unreachable(f"the answer is not a Kubernetes API server's: {cause}")


def _key(stub: _Stub) -> str:
    return Meta(name=stub.metadata.name, namespace=stub.metadata.namespace).key
