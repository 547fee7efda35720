"""A queue and those below it as JSON, in YuniKorn's shape."""

from core.config.partition import Terms
from core.engine.questions.view import View
from core.engine.reports import QueueReport, report_queue
from core.model.resources import Amounts
from core.queues.accounts import resources_in
from core.queues.tree import Queue
from core.server.views.spelling import Json, duration, filled, percentages, resources


def summary(queue: QueueReport) -> Json:
    """As in YuniKorn, most empty fields are left out."""
    terms = queue.terms
    return {
        "queuename": queue.path,
        "status": queue.state,
        "isLeaf": not queue.is_parent,
        "isManaged": not queue.is_dynamic,
        **filled(
            parent=queue.path.rpartition(".")[0],
            guaranteedResource=resources(terms.guaranteed),
            maxResource=resources(terms.quota.max),
            allocatedResource=resources(queue.used),
            pendingResource=resources(queue.pending),
            maxRunningApps=terms.quota.max_applications,
            runningApps=queue.running_applications,
            properties=dict(terms.properties.text),
            children=[summary(child) for child in queue.children],
        ),
    }


def in_full(view: View, queue: Queue, *, subtree: bool) -> Json:
    """Its children are a generator, for `as_json`."""
    report, properties = report_queue(queue, alone=True), queue.terms.properties
    most, paths = maximum(view, queue), sorted(queue.children)
    children = [queue.children[path] for path in paths]
    return summary(report) | {
        "partition": "",
        "currentPriority": view.ledger.order.priority_of(queue),
        "prioritySorting": properties.sorts_by_priority,
        "preemptionEnabled": properties.preemption_policy != "disabled",
        "isPreemptionFence": properties.preemption_policy == "fence",
        "isPriorityFence": properties.is_priority_fence,
        **filled(
            maxResource=resources(most),
            preemptingResource=resources(queue.account.leaving),
            headroom=resources(_headroom(view, queue)),
            absUsedCapacity=percentages(report.used, most),
            template=report.is_parent and _template(queue.config.template),
            childNames=paths,
            sortingPolicy="fair" if report.is_parent else properties.sort_policy,
            preemptionDelay=duration(properties.preemption_delay_seconds),
            quotaPreemptionDelay=duration(properties.quota_preemption_delay_seconds),
            priorityOffset=properties.priority_offset,
            children=subtree and paths and (in_full(view, c, subtree=True) for c in children),
        ),
    }


def maximum(view: View, queue: Queue) -> Amounts:
    """Its own. The root's is the cluster."""
    own = queue.terms.quota.max
    return own if queue.parent else {**view.cluster.table.capacity, **own}


def _headroom(view: View, queue: Queue) -> dict[str, int]:
    least: dict[str, int] = {}
    for each in queue.lineage:
        used = resources_in(each.account.used)
        for name, cap in maximum(view, each).items():
            rest = cap - used.get(name, 0)
            least[name] = min(rest, least.get(name, rest))
    return least


def _template(terms: Terms) -> Json:
    return filled(
        maxApplications=terms.quota.max_applications,
        maxResource=resources(terms.quota.max),
        guaranteedResource=resources(terms.guaranteed),
        properties=dict(terms.properties.text),
    )
