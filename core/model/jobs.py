"""Jobs, as far as they tell how many pods run at once."""

from core.model import groups
from core.model.objects import Meta, OwnerReference, Value


class Spec(Value, frozen=True):
    parallelism: int = 1
    completions: int | None = None


class Uncounted(Value, frozen=True):
    succeeded: tuple[str, ...] = ()


class Status(Value, frozen=True):
    succeeded: int = 0
    failed_indexes: str = ""
    uncounted_terminated_pods: Uncounted = Uncounted()


class Job(groups.Group, frozen=True):
    API_VERSION = "batch/v1"
    PLURAL = "jobs"
    TITLE = "Job"

    spec: Spec = Spec()
    status: Status = Status()

    @property
    def succeeded(self) -> int:
        return self.status.succeeded + len(self.status.uncounted_terminated_pods.succeeded)

    @property
    def wave(self) -> int:
        """How many pods its controller wants now. A work queue gets none after a success."""
        spec = self.spec
        if spec.completions is None:
            return 0 if self.succeeded else spec.parallelism
        left = spec.completions - self.succeeded - _count(self.status.failed_indexes)
        return max(min(spec.parallelism, left), 0)

    def declaration(self) -> groups.Declaration:
        return groups.declared(self.wave, None, {})


def job_of(pod: Meta) -> OwnerReference | None:
    owner = pod.controller
    return owner if owner and (owner.api_version, owner.kind) == (Job.API_VERSION, "Job") else None


def _count(indexes: str) -> int:
    """Of a text such as `1,3-5`."""
    ranges = (each.split("-") for each in indexes.split(","))
    return sum(int(r[-1]) - int(r[0]) + 1 for r in ranges if all(map(str.isdecimal, r)))
