"""The health check. It is worked out for each request, a node at a time."""

from aiohttp import web

from core.model.reasons import Reason
from core.model.resources import add_to
from core.server.views.spelling import Json
from core.server.views.waiting import waiting_pods
from core.server.web.desk import Desk
from core.server.web.pacing import PAUSE, Work

_NAMED = 10


def check(desk: Desk, _: web.Request) -> Work[Json]:
    view = desk.view()
    overfull, miscounted, orphaned = [], [], []
    for row in list(view.cluster.table.by_name.values()):
        recount: dict[str, int] = {}
        for pod in row.pods:
            add_to(recount, pod.request)
        if recount != row.used:
            miscounted.append(row.name)
        if row.node and any(row.free(name) < 0 for name in row.used):
            overfull.append(row.name)
        elif row.pods and not row.node:
            orphaned.append(row.name)
        yield PAUSE
    waiting = yield from waiting_pods(desk.journal)
    failing = [
        each.pod.pod.metadata.key for each in waiting if each.reason == Reason.SCHEDULER_ERROR
    ]
    checks = [
        _result("Scheduling errors", "No write for a pod keeps failing", failing),
        _result("Negative resources", "No node holds more than it has room for", overfull),
        _result("Consistency of data", "Each node's total is the sum of its pods", miscounted),
        _result("Orphan allocation on node check", "Each pod's node exists", orphaned),
        _result("Watches", "Every watch is up to date", desk.kinds_behind),
        _result("Settings", "The ConfigMaps' settings are in force", view.keeper.warnings),
    ]
    return {"Healthy": all(each["Succeeded"] for each in checks), "HealthChecks": checks}


def _result(name: str, promise: str, exceptions: list[str]) -> Json:
    more = f", and {len(exceptions) - _NAMED} more" if len(exceptions) > _NAMED else ""
    diagnosis = f"Not so for: {', '.join(exceptions[:_NAMED])}{more}" if exceptions else "All good"
    return {
        "Name": name,
        "Succeeded": not exceptions,
        "Description": promise,
        "DiagnosisMessage": diagnosis,
    }
