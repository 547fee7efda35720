"""What the model API server holds: versions of JSON objects, and the log that watches replay.

A stored version is never changed, so the log, the lists and the oracle may keep references.
"""

from collections import defaultdict
from itertools import count

# Left out of the history.
_DULL = ("resourceVersion", "binaryData", "corral/application", "corral/user", "corral/submitted")


def plural_of(kind):
    return kind.lower() + ("es" if kind.endswith("s") else "s")


def key_of(json):
    meta = json["metadata"]
    return meta.get("namespace", ""), meta["name"]


def name_of(json):
    return json["metadata"]["name"]


def notes_of(json):
    return json["metadata"].get("annotations", {})


def node_of(pod):
    return pod["spec"].get("nodeName")


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def condition_of(pod, kind):
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})


def merged(old, patch):
    """A strategic merge. Conditions are the only list that is patched by key."""
    new = dict(old)
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        elif isinstance(value, dict):
            new[key] = merged(new.get(key, {}), value)
        elif key == "conditions":
            by_type = {each["type"]: each for each in new.get(key, ())}
            by_type |= {each["type"]: by_type.get(each["type"], {}) | each for each in value}
            new[key] = list(by_type.values())
        else:
            new[key] = value
    return new


class Store:
    def __init__(self, clock):
        self.version = 1
        # A watch cannot resume from before this.
        self.compacted = 0
        self.gone_before_binding = set()
        self.objects = defaultdict(dict)
        # By plural: the (version, old, new) of each change, and whom to call with (old, new).
        self.log = defaultdict(list)
        self.listeners = defaultdict(list)
        self.changed_at = 0.0
        self._clock = clock
        self._uids = count(1)

    def all(self, plural):
        return list(self.objects[plural].values())

    def get(self, plural, name, namespace=""):
        return self.objects[plural].get((namespace, name))

    def latest(self, json):
        """The present version, unless the object has gone or been replaced."""
        found = self.objects[plural_of(json["kind"])].get(key_of(json))
        return found if found and found["metadata"]["uid"] == json["metadata"]["uid"] else None

    def create(self, json):
        born = {"uid": f"uid-{next(self._uids)}", "creationTimestamp": self._clock.timestamp()}
        new = json | {"metadata": json["metadata"] | born}
        if new["kind"] == "Pod":
            new["status"] = {"phase": "Pending"}
        return self._commit(None, new)

    def patch(self, json, changes):
        """Nothing happens if the object has gone, or already looks like that."""
        old = self.latest(json)
        if old is None or (new := merged(old, changes)) == old:
            return old
        return self._commit(old, new)

    def delete(self, json):
        """A pod that runs is only marked, and left to its kubelet."""
        old = self.latest(json)
        if old and old["kind"] == "Pod" and node_of(old) and not has_ended(old):
            grace = old["spec"].get("terminationGracePeriodSeconds", 30)
            if not is_terminating(old):
                self.patch(old, {"metadata": {"deletionTimestamp": self._clock.timestamp(grace)}})
            if grace:
                return
        self.remove(json)

    def remove(self, json):
        if old := self.latest(json):
            self._commit(old, None)

    def _commit(self, old, new):
        self.version += 1
        subject = new or old
        plural = plural_of(subject["kind"])
        if new:
            new["metadata"] = new["metadata"] | {"resourceVersion": str(self.version)}
            self.objects[plural][key_of(new)] = new
        else:
            del self.objects[plural][key_of(old)]
        if plural != "leases":
            self.changed_at = self._clock.now
            self.log[plural].append((self.version, old, new))
            if self._clock.history is not None:
                self._clock.note("stored", self.version, plural, name_of(subject), _news(old, new))
        for listener in tuple(self.listeners[plural]):
            listener(old, new)
        return new


def _news(old, new):
    if old and new:
        return _difference(old, new)
    if new and new["kind"] == "Pod":
        wish = new["spec"]["containers"][0]["resources"]["requests"]
        return f"created {new['metadata'].get('labels')} {wish} {node_of(new) or ''}"
    return f"created {new.get('data') or new.get('status', '')}" if new else "gone"


def _difference(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = (key for key in old | new if old.get(key) != new.get(key) and key not in _DULL)
    return {key: _difference(old.get(key), new.get(key)) for key in changed}
