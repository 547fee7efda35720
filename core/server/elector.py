"""The Lease's calls, on a thread and a connection of their own, where no work can delay them."""

import threading
import time
from collections.abc import Callable

from core.kube.blocking import BlockingClient
from core.kube.lease import Lease

_STUCK_SECONDS = 90  # Longer than any call and the pause after it.


class Elector:
    def __init__(self, lease: Lease, client: BlockingClient) -> None:
        self.lease = lease
        self._client = client
        self._nudged = threading.Event()
        self._sleeps_until = self._heard_at = time.monotonic()

    @property
    def is_stuck(self) -> bool:
        """As when a credential plugin hangs."""
        return time.monotonic() - self._heard_at > _STUCK_SECONDS

    def nudge(self) -> None:
        """Call it after telling the Lease anything."""
        if self.lease.wake_at < self._sleeps_until:
            self._nudged.set()

    def run(self, heard: Callable[[], object]) -> None:
        """Blocks until the Lease is lost or given up. `heard` follows each call."""
        lease = self.lease
        while not lease.is_over:
            # Published before it is read again, so that no nudge falls between the two.
            self._sleeps_until = lease.wake_at
            if (seconds := lease.wake_at - time.monotonic()) > 0:
                self._nudged.wait(seconds)
                self._nudged.clear()
                continue
            reply = self._client.send(lease.request(time.monotonic(), time.time()))
            self._heard_at = time.monotonic()
            lease.settle(reply, self._heard_at)
            heard()
