"""Counting everything again from the pods, in steps between which the books may change."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator

from core.model.resources import MAX_AMOUNT, add_to
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.holds import Holds
from core.queues.accounts import APPLICATIONS, resources_in
from core.queues.ledger import Ledger

_ITEMS_PER_STEP = 500
_LEAVING, _PROMISED = object(), object()


def audit_steps(cluster: Cluster, ledger: Ledger, pods: Collection[TrackedPod]) -> Iterator[str]:
    """Each step is short, and gives a total that differs or an empty string."""
    for number, finding in enumerate(_findings(cluster, ledger, pods), 1):
        if finding or number % _ITEMS_PER_STEP == 0:
            yield finding


def _findings(cluster: Cluster, ledger: Ledger, pods: Collection[TrackedPod]) -> Iterator[str]:
    table, holds, root = cluster.table, cluster.index(Holds), ledger.tree.root.account
    # One moment's books, copied before the first pause. Requests and tuples of accounts are
    # replaced and never changed, so references to them will do.
    charged = [pod for pod in pods if pod.node]
    nodes = [pod.node for pod in charged]
    requests = [pod.request for pod in charged]
    owners = list(map(ledger.application_of.get, charged))
    accounts_of = [owner.accounts if owner else () for owner in owners]
    leaving = [pod.request for pod in charged if pod.is_leaving and pod.queue]
    promised = [p.request for p in pods if p.awaits and p.has_claim and p.queue and holds.get(p)]
    accounts = [queue.account for queue in ledger.tree]
    accounts += {limit: None for each in ledger.applications.values() for limit in each.limits}
    rows = list(table.by_name.values())
    kept: list[tuple[Hashable, str, dict[str, int]]] = [
        *((account, account.title, account.used.copy()) for account in accounts),
        *((row.name, f"node {row.name}", row.used.copy()) for row in rows),
        (_LEAVING, "leaving", root.leaving.copy()),
        (_PROMISED, "promised", resources_in(root.promised)),
    ]

    totals: defaultdict[Hashable, dict[str, int]] = defaultdict(dict)
    counted = set()
    for node, request, owner, paid_by in zip(nodes, requests, owners, accounts_of, strict=True):
        add_to(totals[node], request)
        demand = request if owner in counted else {**request, APPLICATIONS: 1}
        counted.add(owner)
        for account in paid_by:
            add_to(totals[account], demand)
        yield ""
    for total, amounts in ((totals[_LEAVING], leaving), (totals[_PROMISED], promised)):
        for request in amounts:
            add_to(total, request)
            yield ""
    for key, title, used in kept:
        recount = totals.pop(key, {})
        yield "" if used == recount else f"{title}: the books say {used}, a recount {recount}"
    for recount in filter(None, totals.values()):
        yield f"{recount} is charged to a node or account that is not in the books"
    for row in rows:
        for name in row.allocatable:
            # A row that has lost its node since has another `allocatable`, and perhaps no column.
            free = max(0, min(row.free(name), MAX_AMOUNT))
            is_stale = row.node and table.free(name)[row.index] != free
            yield f"node {row.name}: its column for {name} is stale" if is_stale else ""
