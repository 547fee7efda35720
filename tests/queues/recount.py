"""Usage and quotas worked out from the stored pods and the file, sharing no code with the engine.

An account is a queue's path, or that with a kind and a name. Amounts are whole CPUs, `pods` and
`apps`.
"""

import json
from collections import Counter, defaultdict

from core.model import keys


def cores_of(pod):
    return int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])


def application_of(pod):
    return pod["metadata"]["labels"][keys.APP_ID]


def lineage(pod):
    levels = pod["metadata"]["labels"][keys.QUEUE].split(".")
    return [".".join(levels[:depth]) for depth in range(len(levels), 0, -1)]


def flattened(queue, above=""):
    path = above + queue["name"]
    yield path, queue
    for child in queue.get("queues", ()):
        yield from flattened(child, f"{path}.")


class Recount:
    def __init__(self, root, pods):
        self._queues = dict(flattened(root))
        self._running = set()
        self.used = defaultdict(Counter)
        for pod in pods:
            self.charge(pod)

    def charge(self, pod):
        demand = self._demand(pod)
        for account in self._caps(pod):
            self.used[account] += demand
        self._running.add(application_of(pod))

    def has_quota_for(self, pod):
        demand = self._demand(pod)
        return all(
            self.used[account][name] + demand[name] <= cap
            for account, caps in self._caps(pod).items()
            for name, cap in caps.items()
            if demand[name]
        )

    def _demand(self, pod):
        return Counter(vcore=cores_of(pod), pods=1, apps=application_of(pod) not in self._running)

    def _caps(self, pod):
        info = json.loads(pod["metadata"]["annotations"][keys.USER_INFO])
        found, limits = {}, {}
        for path in lineage(pod):
            queue = self._queues[path]
            found[path] = _caps_in(queue, queue.get("resources", {}).get("max", {}))
            for limit in queue.get("limits", ()):
                for kind in ("users", "groups"):
                    for name in limit.get(kind, ()):
                        limits[path, kind, name] = _caps_in(limit, limit.get("maxresources", {}))
        groups = (name for _, kind, name in limits if kind == "groups")
        group = next((name for name in groups if name in (*info["groups"], "*")), None)
        for path in lineage(pod):
            own = limits.get((path, "users", info["user"]))
            found[path, "users", info["user"]] = own or limits.get((path, "users", "*"), {})
            found[path, "groups", group] = limits.get((path, "groups", group), {})
        return found


def _caps_in(holder, resources):
    count = holder.get("maxapplications")
    return resources | ({"apps": count} if count else {})
