"""Pods as a kubelet reads them, and what their containers are taken to do."""

import math
import re
from datetime import datetime

from core.model.pods import Container, Pod, PodSpec, PodStatus

_SLEEP = re.compile(r"(?:(?:\S*/)?(?:ba)?sh -c\s+)?(?:\S*/)?sleep\s+([0-9]+(?:\.[0-9]+)?)([smh]?)")
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}
_PAUSE_IMAGE = re.compile(r"(?:.*/)?pause(?:[:@][^/]*)?")


class Program(Container, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()

    @property
    def run_seconds(self) -> float:
        sleep = _SLEEP.fullmatch(" ".join(self.command + self.args).strip())
        return float(sleep[1]) * _UNIT_SECONDS[sleep[2]] if sleep else math.inf


class BoundSpec(PodSpec, frozen=True):
    containers: tuple[Program, ...] = ()
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None


class BoundStatus(PodStatus, frozen=True):
    start_time: datetime | None = None


class BoundPod(Pod, frozen=True):
    spec: BoundSpec = BoundSpec()
    status: BoundStatus = BoundStatus()

    @property
    def run_seconds(self) -> float:
        """How long until it succeeds. Containers that are always restarted never let it."""
        if self.spec.restart_policy == "Always":
            return math.inf
        return max(each.run_seconds for each in self.spec.containers)

    @property
    def heeds_sigterm(self) -> bool:
        """`pause` exits when asked. Most programs, `sleep` too, ignore SIGTERM as process 1."""
        return all(_PAUSE_IMAGE.fullmatch(each.image) for each in self.spec.containers)
