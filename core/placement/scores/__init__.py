"""What makes one feasible node better than another, one a file.

A score gives each row 0 to 100, scaled over the candidates, or `None` if it has no opinion. One
that has a tier to itself may use any scale from 0 up.
"""

from collections.abc import Callable

from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores
from core.placement.scores import (
    default_spread,
    devices,
    fragmentation,
    keep_off,
    node_affinity,
    pod_affinity,
    spread,
    taints,
    topology,
)

Score = Callable[[Cluster, TrackedPod, Mask], Scores | None]

# Each tier only settles the ties of the one before. The weights are kube-scheduler's.
TIERS: tuple[dict[Score, int], ...] = (
    {topology.score: 1},
    {taints.score: 3, node_affinity.score: 2, pod_affinity.score: 2, spread.score: 2},
    {keep_off.score: 1, devices.score: 1},
    {default_spread.score: 1},
    {fragmentation.score: 1},
)
