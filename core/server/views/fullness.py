"""Nodes by how much of each resource Corral's pods take."""

from collections import defaultdict

from core.engine.questions.view import View
from core.model.resources import add_to
from core.server.views import nodes
from core.server.web.pacing import PAUSE, Work


def bands(view: View) -> Work[dict[str, list[list[str]]]]:
    """For each resource, the names of the nodes in each tenth. A tenth includes its upper end."""
    found: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in range(10)])
    for _, row in nodes.present(view):
        ours = dict(row.used)
        for pod in row.pods:
            if not pod.queue:
                add_to(ours, pod.request, -1)
        for name, room in row.allocatable.items():
            if room:
                percent = 100 * ours.get(name, 0) // room
                found[name][min((percent - 1) // 10, 9) if percent else 0].append(row.name)
        yield PAUSE
    return dict(sorted(found.items()))
