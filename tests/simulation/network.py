"""The way between a scheduler and the API server, and all that can go wrong on it.

One assumption of the scheduler's is kept: a write lands within the timeout that it names, counted
from when it is sent, or never.
"""

from math import inf

from core.kube.errors import ApiError, Unreachable
from tests.simulation.api import EXPIRED_LINE, address_of, bookmark, watch_line

MISHAPS = ("lost request", "lost reply", "late write", "slow reply", "429", "500", "denial")
_CUT = "the connection was cut"
_SILENCE = "it did not answer in time"


class Network:
    def __init__(self, clock, random, api, counts):
        self.streams = {}
        # The chance that a call meets one of these mishaps. Lists and the Lease have their own,
        # or few runs would have a leader for long.
        self.mishaps, self.risk, self.basic_risk = (), 0, 0
        # Until when each replica cannot connect. `None` stands for all of them.
        self.cut_off_until = {None: -inf}
        self.disturbed_at = -inf
        # Until then, new watches of pods go to a server whose cache has stopped.
        self.stale_until = -inf
        self.clock, self.random, self.api = clock, random, api
        self._counts = counts

    def latency(self):
        return 0.001 + self.random.random() * 0.01

    def call(self, sender, request, reply_to):
        """`reply_to` gets the body or a `KubeError`, exactly once."""
        is_basic = "/leases/" in request.path or "limit=" in request.path
        risk = self.basic_risk if is_basic else self.risk
        if self._refuses(sender):
            self.disturbed_at = self.clock.now
            self.clock.after(self.latency(), reply_to, Unreachable("refused", sent=False))
        elif risk and self.random.random() < risk:
            self._spoil(sender, request, reply_to, self.random.choice(self.mishaps))
        else:
            self.clock.after(self.latency(), self._land, sender, request, reply_to)

    def watch(self, sender, request, reader):
        """`reader` gets each chunk, and then `None` or a `KubeError`."""
        stream = Stream(self, sender, request, reader)
        if self._refuses(sender):
            stream.end(Unreachable("refused", sent=False))
        else:
            self.clock.after(self.latency(), stream.open)
        return stream

    def cut_off(self, sender, seconds):
        self.cut_off_until[sender] = self.clock.now + seconds
        for stream in list(self.streams):
            if sender in (None, stream.sender):
                stream.cut()

    def _refuses(self, sender):
        until = self.cut_off_until
        return self.clock.now < max(until[None], until.get(sender, -inf))

    def _land(self, sender, request, reply_to=None, delay=0.002):
        reply = self.api.answer(request, sender)
        if reply_to:
            self.clock.after(delay, reply_to, reply)

    def _spoil(self, sender, request, reply_to, mishap):
        clock, random, address = self.clock, self.random, address_of(request.path)
        limit = float(address.query.get("timeout", "10s").removesuffix("s")) - 0.01
        clock.note(sender, mishap, request.method, address.plural, address.name)
        self._counts[mishap] += 1
        self.disturbed_at = clock.now
        if mishap == "slow reply":
            wait = random.uniform(0, limit)
            clock.after(
                wait, self._land, sender, request, reply_to, random.random() * (limit - wait)
            )
            return
        if mishap in ("lost reply", "late write"):
            wait = random.uniform(0, limit) if mishap == "late write" else self.latency()
            clock.after(wait, self._land, sender, request)
        if mishap == "429":
            error = ApiError(429, "Too many requests", random.choice((0, 1, 3)))
        elif mishap == "500":
            error = ApiError(500, "etcdserver: leader changed")
        elif mishap == "denial":
            error = ApiError(403, "an admission webhook denied the request")
        elif random.random() < 0.2 and address.name:
            clock.after(request.deadline_seconds, reply_to, Unreachable(_SILENCE))
            return
        else:
            errors = [Unreachable(_CUT), ApiError(504, "Timeout")]
            if address.subresource == "binding":
                errors.append(ApiError(409, "etcdserver: request timed out"))
            error = random.choice(errors)
        clock.after(self.latency(), reply_to, error)


class Stream:
    """One watch. What it carries can be late, but stays in order."""

    def __init__(self, network, sender, request, reader):
        self.sender, self.address = sender, address_of(request.path)
        self.is_dead = False
        self.lag = 0
        self._network, self._clock, self._store = network, network.clock, network.api.store
        self._deadline_seconds = request.deadline_seconds
        self._reader = reader
        self._arrives_at = 0
        self._is_over = False

    def open(self):
        if self._is_over:
            return
        if (missed := self._network.api.replay(self.address)) is None:
            self._send(EXPIRED_LINE)
            self.end(None)
            return
        self._network.streams[self] = None
        self._store.listeners[self.address.plural].append(self._changed)
        seconds = int(self.address.query["timeoutSeconds"])
        stale_seconds = self._network.stale_until - self._clock.now
        if self.address.plural == "pods" and stale_seconds > seconds:
            self._send(b"")
            self.is_dead = True
            self._clock.after(seconds, self.end, None)
        else:
            self._send(missed)
            self._clock.after(seconds, self._time_out)

    def cut(self):
        """Perhaps in the middle of a line."""
        self._send(b'{"type":"MODIFIED","obj')
        self.end(Unreachable(_CUT))

    def die(self):
        """Without a word, so that only the client's deadline ends it."""
        self.is_dead = True
        self._clock.after(self._deadline_seconds, self.end, Unreachable(_SILENCE))

    def expire(self):
        self._send(EXPIRED_LINE)
        self.end(None)

    def end(self, error):
        if not self._is_over:
            self.close()
            self._arrive(error)

    def close(self):
        self._is_over = True
        if self._network.streams.pop(self, False) is None:
            self._store.listeners[self.address.plural].remove(self._changed)

    def _time_out(self):
        if not self.is_dead and not self._is_over:
            if self._network.random.random() < 0.5:
                self._send(bookmark(self._store.version))
            self.end(None)

    def _changed(self, old, new):
        if line := watch_line(self.address, self._store.version, old, new):
            if self.lag:
                self._send(line[:50])
            self._send(line[50:] if self.lag else line)

    def _send(self, chunk):
        if not self.is_dead and not self._is_over:
            self._arrive(chunk)

    def _arrive(self, item):
        self._arrives_at = max(self._arrives_at, self._clock.now + self.lag + 0.003)
        self._clock.at(self._arrives_at, self._reader, self, item)
