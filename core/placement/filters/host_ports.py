"""Host ports. Two clash on one protocol and port if either takes every address, or both one."""

from core.model.shapes import ANY_ADDRESS
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.table import Row
from core.placement.tally import Tally
from core.placement.veto import Veto


class _PortsInUse(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.users: dict[tuple[str, int], dict[str, Tally]] = {}

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        for protocol, port, address in pod.shape.host_ports:
            by_address = self.users.setdefault((protocol, port), {})
            by_address.setdefault(address, Tally()).add(row.index, sign)
            if not by_address[address]:
                del by_address[address]
            if not by_address:
                del self.users[protocol, port]


def check(cluster: Cluster, pod: TrackedPod) -> tuple[Veto, ...]:
    if not pod.shape.host_ports:
        return ()
    table, users = cluster.table, cluster.index(_PortsInUse).users
    allowed = table.present.copy()
    for protocol, port, wanted in pod.shape.host_ports:
        for address, tally in users.get((protocol, port), {}).items():
            if address == wanted or ANY_ADDRESS in (address, wanted):
                allowed &= tally.column(table.size) == 0
    cause = "node(s) didn't have free ports for the requested pod ports"
    return (Veto(cause, allowed, curable=True),)
