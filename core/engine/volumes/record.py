"""What a pod has been through for its volumes. It is kept on the pod, for the next scheduler.

A value that makes no sense counts as absent.
"""

import re
from dataclasses import dataclass

from core.model import keys
from core.model.annotations import format_time, parse_time
from core.model.labels import is_subdomain
from core.model.pods import Pod

_MOST_NODES = 32


@dataclass(slots=True)
class VolumeRecord:
    timeouts: int = 0
    # Unix time at which the attempt under way times out.
    deadline: float | None = None
    nodes: tuple[str, ...] = ()
    # Attempts that ended for any cause. It only paces the retries, and is not stored.
    setbacks: int = 0

    @classmethod
    def read(cls, pod: Pod) -> "VolumeRecord":
        stored, record = pod.metadata.annotations, cls()
        if re.fullmatch(r"[0-9]{1,9}", count := stored.get(keys.VOLUME_ATTEMPTS, "").strip()):
            record.timeouts = int(count)
        record.deadline = parse_time(stored.get(keys.VOLUME_DEADLINE))
        names = stored.get(keys.VOLUME_NODES, "").split(",")[-_MOST_NODES:]
        record.nodes = tuple(filter(is_subdomain, names))
        return record

    def tried(self, node: str) -> None:
        self.nodes = (*(each for each in self.nodes if each != node), node)[-_MOST_NODES:]

    def annotations(self) -> dict[str, str | None]:
        return {
            keys.VOLUME_ATTEMPTS: str(self.timeouts) if self.timeouts else None,
            keys.VOLUME_DEADLINE: format_time(self.deadline),
            keys.VOLUME_NODES: ",".join(self.nodes) or None,
        }
