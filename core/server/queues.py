"""A queue and those below it as JSON, in YuniKorn's shape."""

from core.engine.reports import QueueReport
from core.server.spelling import Json, filled, resources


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
