"""What each queue has running. Every namespace is a queue under `root`."""

from core.model.resources import add_to
from core.model.tracked import TrackedPod

ROOT = "root"


def queue_for(namespace: str) -> str:
    return f"{ROOT}.{namespace}"


class QueueUsage:
    def __init__(self) -> None:
        self.by_queue: dict[str, dict[str, int]] = {}

    def count(self, pod: TrackedPod, sign: int) -> None:
        for queue in (pod.queue, ROOT):
            add_to(self.by_queue.setdefault(queue, {}), pod.request, sign)
            if not self.by_queue[queue]:
                del self.by_queue[queue]
