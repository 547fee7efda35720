"""The kubelets' process: two watches feed one loop, whose writes a few threads send.

Its log says `ready` once both lists are in, and has a line starting `refused` for each refusal.
"""

import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NoReturn

import msgspec

from core.kube.blocking import BlockingClient
from core.kube.calls import JSON, STRATEGIC_MERGE
from core.kube.credentials import Credentials
from core.kube.errors import ApiError, KubeError
from core.kube.watch import Change, Watch
from core.model.nodes import Node
from core.sandbox.kubelets.lifecycle import Kubelets
from core.sandbox.kubelets.pods import BoundPod
from core.sandbox.kubelets.writes import Write

log = logging.getLogger(__name__)

_WRITERS = 12
_RETRY_SECONDS = 0.5
_RELIST_POLL_SECONDS = 0.1
_LONGEST_SLEEP_SECONDS = 3600


def main() -> NoReturn:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    client = BlockingClient(Credentials(sys.argv[1]))
    kubelets = Kubelets(lambda name: _read_node(client, name))
    pods = Watch(BoundPod, field_selector="spec.nodeName!=")
    # Each change comes with whether it is part of a list, whose deletions are reported last.
    inbox: SimpleQueue[tuple[Change, bool]] = SimpleQueue()

    def deliver(change: Change) -> None:
        inbox.put((change, not pods.current))

    for watch in (Watch(Node), pods):
        client.sync(watch, kubelets.apply)
        Thread(target=client.follow, args=(watch, deliver), daemon=True).start()
    log.info("ready")

    writers = ThreadPoolExecutor(_WRITERS)
    listing = False
    while True:
        if listing and pods.current and inbox.empty():
            listing = False
        pause = _RELIST_POLL_SECONDS
        if not listing:
            for write in kubelets.step(time.time()):
                writers.submit(_send, client, write)
            due = kubelets.wake_at
            pause = _LONGEST_SLEEP_SECONDS if due is None else max(0, due - time.time())
        try:
            change, listing = inbox.get(timeout=min(pause, _LONGEST_SLEEP_SECONDS))
        except Empty:
            continue
        kubelets.apply(change)


def _read_node(client: BlockingClient, name: str) -> Node | None:
    found = _call(client, "GET", Node.path(name=name))
    return msgspec.convert(found, Node) if found else None


def _send(client: BlockingClient, write: Write) -> None:
    _call(client, write.method, write.path, write.body)


def _call(client: BlockingClient, method: str, path: str, body: object = None) -> Any:
    """Keep trying through an outage. `None` means that the API server said no."""
    content_type = STRATEGIC_MERGE if method == "PATCH" else JSON
    while True:
        try:
            return client.request(method, path, body, content_type=content_type, timeout_seconds=30)
        except KubeError as error:
            status = error.status if isinstance(error, ApiError) else 0
            if status in (404, 409):  # The watch will bring what changed.
                return None
            log.warning("%s %s: %s", method, path, error)
            if status in (400, 422):
                return None
        time.sleep(_RETRY_SECONDS)
