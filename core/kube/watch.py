"""List and watch one kind of object: a state machine without I/O.

A transport repeats this for ever, and passes on each event as it is yielded:

    send `request(now)`; once the answer is 200, call `answered` and `feed` it b"", then each chunk
    of the body; call `ended(now)`. If any of that raises `KubeError`, sleep for
    `failed(error, now)` seconds.

Replayed in order, the events always rebuild what the API server holds. Only names and UIDs are
kept here, which is enough to turn a relist into a diff. Times are from any monotonic clock.
"""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import TypeVar
from urllib.parse import urlencode

from core.kube.calls import JSON, Backoff, Request
from core.kube.errors import ApiError, KubeError, Unreachable, status_of
from core.kube.wire.answers import Page, Unreadable
from core.kube.wire.replies import accepted_for, reader_for
from core.model.events import Deleted, Observed
from core.model.objects import ApiObject, Meta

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
_MAX_EVENT_BYTES = 64 * 2**20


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
        may_lag: bool = False,
        random: Random | None = None,
    ) -> None:
        """With `may_lag`, lists come from the server's cache, which spares it a pass over etcd."""
        self.kind = kind
        self.synced = False
        self.current = False
        self.is_catching_up = False
        self._path = kind.path(namespace)
        self._selectors = {"fieldSelector": field_selector, "labelSelector": label_selector}
        self._needs_proof = needs_proof
        self._may_lag = may_lag
        self._random = random or Random()
        self._reader = reader_for(kind, JSON)
        self._uids: dict[str, str] = {}
        self._version = ""  # Empty while listing.
        self._next_page = ""
        self._unlisted: set[str] = set()
        self._unread: Iterator[ApiObject | Unreadable] = iter(())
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
        self._unread = iter(())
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
            if self._may_lag and not self._next_page:
                query["resourceVersion"] = "0"
        given = {name: value for name, value in (query | self._selectors).items() if value}
        opening = _OPEN_SECONDS if self.current else None
        path = f"{self._path}?{urlencode(given)}"
        return Request("GET", path, deadline, open_seconds=opening, accept=accepted_for(self.kind))

    def unread(self, most: int | None = None) -> Iterator[Change]:
        """The page before the one asked for. Taken now, it is decoded while the server works."""
        for item in islice(self._unread, most):
            yield from self._saw(item)

    def answered(self, content_type: str) -> None:
        self._reader = reader_for(self.kind, content_type)

    def feed(self, chunk: bytes) -> Iterator[Change]:
        yield from self.unread()
        self._buffer += chunk
        if self._is_unserved:
            self._is_unserved = self.current = False
        if not self._version or self._seeks_goal:
            return
        self.current = True
        for kind, subject in self._checked(self._reader.events(self._buffer, len(chunk))):
            if kind == "DELETED":
                yield from self._lost(subject)
            elif kind != "BOOKMARK":
                yield from self._saw(subject)
            self._version = subject.metadata.resource_version or self._version
        self._check_goal()
        if len(self._buffer) > _MAX_EVENT_BYTES:
            raise self._garbled("an event has no end")

    def ended(self, now: float) -> Iterator[Change]:
        if not self._version:
            yield from self._read_page()
        elif self._seeks_goal:
            self._goal = self._page().version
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
        page = self._page()
        if not self._next_page:
            self._unlisted = set(self._uids)
        self._next_page, self._unread = page.next, self._checked(page.items)
        if not self._next_page:
            yield from self.unread()
            for key in sorted(self._unlisted):
                yield self._forget(key)
            self._unlisted = set()
            self._version = page.version
            self.synced = self.current = True
            self.is_catching_up = False

    def _page(self) -> Page:
        body, self._buffer = self._buffer, bytearray()
        try:
            return self._reader.page(body)
        except ValueError as error:
            raise self._garbled(error) from error

    def _checked(self, found: Iterable[T]) -> Iterator[T]:
        try:
            yield from found
        except ValueError as error:
            raise self._garbled(error) from error

    def _lost(self, gone: ApiObject | Unreadable) -> tuple[Change, ...]:
        key = gone.metadata.key
        if self._uids.get(key) == gone.metadata.uid and isinstance(gone, ApiObject):
            del self._uids[key]
            return (Deleted(gone),)
        return (self._forget(key),) if key in self._uids else ()

    def _saw(self, seen: ApiObject | Unreadable) -> tuple[Change, ...]:
        """If an object does not decode, its last good version stands."""
        key, uid = seen.metadata.key, seen.metadata.uid
        self._unlisted.discard(key)
        replaced = (self._forget(key),) if self._uids.get(key, uid) != uid else ()
        if isinstance(seen, Unreadable):
            log.warning(
                "skipping %s %s, which cannot be read: %s", self.kind.PLURAL, key, seen.cause
            )
            return replaced
        self._uids[key] = uid
        return (*replaced, Observed(seen))

    def _forget(self, key: str) -> Deleted:
        namespace, _, name = key.rpartition("/")
        return Deleted(self.kind(Meta(name=name, namespace=namespace, uid=self._uids.pop(key))))

    def _garbled(self, cause: object) -> KubeError:
        """Resuming would meet the same bytes again, so the next request is a fresh list."""
        self._version = self._next_page = ""
        return Unreachable(f"the answer is not a Kubernetes API server's: {cause}")
