"""Where a question's cluster comes from: the API server, or a file."""

import gc
import shlex
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core.cli.files import reading
from core.cli.printing import warn

if TYPE_CHECKING:
    from core.kube.credentials import Credentials
    from core.model.objects import ApiObject
    from core.simulate.snapshot import Snapshot

# A question keeps nearly all that it allocates, so looking for garbage finds none.
_GC_THRESHOLD = 2_000_000


@dataclass
class Source:
    file: Path | None
    kubeconfig: Path | None
    context: str | None
    system_namespace: str

    def __post_init__(self) -> None:
        gc.set_threshold(_GC_THRESHOLD)

    @cached_property
    def credentials(self) -> "Credentials":
        from core.kube.credentials import Credentials

        return Credentials(self.kubeconfig, self.context)

    def snapshot(self) -> "Snapshot":
        from core.simulate.snapshot import MAX_BYTES, Snapshot, read_snapshot

        if self.file is None:
            from core.model.dialects import POD_GROUPS
            from core.model.objects import Namespace
            from core.server.sources import listed, watches, with_successes
            from core.simulate.limit_ranges import LimitRange

            extras: tuple[type[ApiObject], ...] = (*POD_GROUPS, LimitRange)
            objects = listed(self.credentials, watches(self.system_namespace), extras)
            names = {each.metadata.name for each in objects if isinstance(each, Namespace)}
            if self.system_namespace not in names:
                warn(
                    f"there is no namespace {self.system_namespace}, so the default queues are "
                    "assumed; name Corral's own with --system-namespace"
                )
            return Snapshot(time.time(), with_successes(self.credentials, objects))
        with reading(self.file, MAX_BYTES) as text:
            snapshot = read_snapshot(text, self.system_namespace)
        warn(*snapshot.warnings)
        return snapshot

    def list_of(self, kind: "type[ApiObject]", namespace: str = "") -> list[Any]:
        if self.file:
            found = (each for each in self.snapshot().objects if isinstance(each, kind))
            return [each for each in found if namespace in ("", each.metadata.namespace)]

        from core.kube.watch import Watch
        from core.server.sources import listed

        return listed(self.credentials, [Watch(kind, namespace=namespace)])

    def request(self, method: str, path: str, body: object = None) -> Any:
        from core.kube.blocking import BlockingClient

        return BlockingClient(self.credentials).request(method, path, body)

    @property
    def kubectl(self) -> str:
        """How to call it on the same cluster, in Corral's namespace."""
        given = {"--kubeconfig": self.kubeconfig, "--context": self.context}
        flags = (f"{flag}={value}" for flag, value in given.items() if value)
        return shlex.join(("kubectl", *flags, "-n", self.system_namespace))

    def namespace(self, given: str | None) -> str:
        """A file has no context, so there it is empty unless one is given."""
        return given or ("" if self.file else self.credentials.namespace)
