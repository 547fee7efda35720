"""One call to the API server as a value, and how long to wait before repeating it."""

from dataclasses import dataclass
from random import Random

import msgspec

from core.kube.errors import ApiError, KubeError

JSON = "application/json"
MERGE = "application/merge-patch+json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"
CONNECT_SECONDS = 10.0

# Compression would cost both sides more CPU than the bytes are worth.
HEADERS = {"Accept-Encoding": "identity", "User-Agent": "corral"}


class Request(msgspec.Struct, frozen=True, gc=False):
    method: str
    path: str  # With its query, already escaped.
    deadline_seconds: float  # The transport gives up on a server that is silent for this long.
    body: bytes | None = None
    content_type: str = JSON
    open_seconds: float | None = None  # A shorter limit, until the answer begins.
    accept: str = JSON

    @property
    def headers(self) -> dict[str, str]:
        return {"Accept": self.accept, "Content-Type": self.content_type}


@dataclass(frozen=True, slots=True)
class Backoff:
    first_seconds: float
    longest_seconds: float

    def seconds(self, failures: int, error: KubeError, random: Random) -> float:
        """The pause after so many failures in a row: doubling, jittered, obeying `Retry-After`."""
        pause = min(self.first_seconds * 2.0 ** min(failures - 1, 20), self.longest_seconds)
        asked = error.retry_after_seconds if isinstance(error, ApiError) else 0
        return max(pause, asked) * random.uniform(1, 1.25)
