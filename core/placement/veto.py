"""What a filter answers with."""

from collections.abc import Callable, Hashable, Sequence

import msgspec

from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask


class Veto(msgspec.Struct, frozen=True):
    """One cause for which nodes are ruled out."""

    # In kube-scheduler's words. It follows a number: "3 node(s) were unschedulable".
    cause: str
    # The rows that pass. It may be shared, so nobody writes to it or keeps it past a charge.
    allowed: Mask
    # The rows on which evicting pods could lift it, or a plain yes or no for all of them.
    curable: Callable[[], Mask] | bool = False
    # What could lift it, other than a change on the refused node itself. See `Cluster.news`.
    topics: tuple[Hashable, ...] = ()
    # Whether it depends on the pod's labels, which its shape leaves out.
    personal: bool = False

    def keep_curable(self, rows: Mask) -> None:
        """Strike out the rows that it refuses whichever pods go."""
        if self.curable is not True:
            rows &= self.allowed | self.curable() if self.curable else self.allowed


# A filter gives no veto for a pod that it has no say about, and a refusal where no node matters.
Filter = Callable[[Cluster, TrackedPod], Sequence[Veto] | Refusal]
