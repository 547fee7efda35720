"""The answer to `corral apps`."""

from core.model.resources import add_to
from core.model.users import user_of
from core.queues.applications import State
from core.simulate.manifests import Json
from core.simulate.snapshot import Snapshot


def applications(snapshot: Snapshot, namespace: str) -> list[Json]:
    """Those that have pods, in one namespace or, given none, in all."""
    inquiry = snapshot.engine().inquiry()
    found: dict[tuple[str, ...], Json] = {}
    for pod in inquiry.pods.values():
        meta = pod.pod.metadata
        if not pod.application or namespace not in ("", meta.namespace):
            continue
        filed = inquiry.books.ledger.application_of.get(pod)
        user = filed.user if filed else user_of(meta)
        if (key := (meta.namespace, pod.application, pod.queue, user.name)) not in found:
            found[key] = dict(zip(("namespace", "application", "queue", "user"), key, strict=True))
            found[key] |= {
                "state": filed.state if filed else State.REJECTED,
                "ageSeconds": round(snapshot.taken - (filed.submitted if filed else meta.created)),
                "used": {},
                "pending": {},
            }
            if not filed and pod.refusal:
                found[key]["message"] = pod.refusal.message
        add_to(found[key]["used" if pod.node else "pending"], pod.request)
    return [found[key] for key in sorted(found)]
