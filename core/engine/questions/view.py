"""The engine's live books, for readers that take too long to be handed a copy."""

from collections.abc import Mapping
from dataclasses import dataclass

from core.config.keeper import Keeper
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.queues.ledger import Ledger


@dataclass(frozen=True, slots=True)
class View:
    """Change nothing in it. It moves on with each event, so copy a collection before pausing."""

    cluster: Cluster
    ledger: Ledger
    pods: Mapping[str, TrackedPod]  # By UID.
    keeper: Keeper
