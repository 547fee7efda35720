"""What the API server makes of the engine's writes."""

from core.model.actions import Bind, Mark, Patch, SayWhy
from core.simulate.manifests import Json


def as_patch(action: Bind | Mark | SayWhy | Patch) -> Patch:
    match action:
        case Bind(pod, node, annotations):
            status: Json = {"conditions": [{"type": "PodScheduled", "status": "True"}]}
            changes = {"metadata": {"annotations": annotations}, "spec": {"nodeName": node}}
            return Patch(pod, changes | {"status": status})
        case Mark(pod, message):
            mark = {"type": "DisruptionTarget", "status": "True", "message": message}
            return Patch(pod, {"status": {"conditions": [mark]}})
        case SayWhy(pod, reason, message, notes, nominee):
            said = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
            status = {"conditions": [said]}
            if nominee is not None:
                status["nominatedNodeName"] = nominee or None
            return Patch(pod, {"metadata": {"annotations": notes}, "status": status})
    return action


def merge(target: Json, patch: Json) -> None:
    """A JSON merge patch."""
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            merge(target.setdefault(key, {}), value)
        else:
            target[key] = value
