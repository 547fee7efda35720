"""The kubelets' process: two watches feed one loop, whose writes a few threads send.

Its log says `ready` once both lists are in, and has a line starting `refused` for each refusal.
"""

import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NoReturn

import msgspec

from core.kube.blocking import BlockingClient
from core.kube.credentials import Credentials
from core.kube.watch import Change, Watch
from core.model.nodes import Node
from core.sandbox.calls import call
from core.sandbox.kubelets.lifecycle import Kubelets
from core.sandbox.kubelets.pods import BoundPod
from core.sandbox.kubelets.writes import Write

log = logging.getLogger(__name__)

_WRITERS = 12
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
    found = call(client, "GET", Node.path(name=name))
    return msgspec.convert(found, Node) if found else None


def _send(client: BlockingClient, write: Write) -> None:
    call(client, write.method, write.path, write.body)
