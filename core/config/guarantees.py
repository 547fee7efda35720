"""Guarantees that the cluster is too small to keep. It may yet grow, so they are only warned of."""

from collections import defaultdict

from core.config.partition import ROOT, Partition
from core.model.actions import Log
from core.model.quantity import format_amount
from core.model.resources import Amounts, add_to, is_class_resource


class GuaranteeAlarm:
    """It warns once for each resource, until that is cured or the queues change."""

    def __init__(self) -> None:
        self._partition: Partition | None = None
        self._owed: Amounts = {}
        self._short: set[str] = set()

    def check(self, partition: Partition, capacity: Amounts) -> list[Log]:
        if partition is not self._partition:
            self._partition, self._owed, self._short = partition, _owed(partition), set()
        before = self._short
        self._short = {name for name, owed in self._owed.items() if owed > capacity.get(name, 0)}
        # A class's devices are counted only once some pod claims them.
        self._short -= {name for name in self._short - capacity.keys() if is_class_resource(name)}
        return [self._warning(partition, name, capacity) for name in sorted(self._short - before)]

    def _warning(self, partition: Partition, name: str, capacity: Amounts) -> Log:
        most = max(
            partition.queues, key=lambda q: partition.queues[q].terms.guaranteed.get(name, 0)
        )
        owed, present = (format_amount(name, each.get(name, 0)) for each in (self._owed, capacity))
        return Log(
            f"queues are guaranteed {owed} {name}, {most} the most, but the cluster has {present}; "
            "they keep scheduling, and the guarantees cannot all be met until it grows",
            warning=True,
        )


def _owed(partition: Partition) -> Amounts:
    """For each resource, a queue's guarantee covers its children's."""
    below: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for path, queue in reversed(list(partition.queues.items())):
        add_to(below[path.rpartition(".")[0]], {**below[path], **queue.terms.guaranteed})
    return below[ROOT]
