"""The engine beside a tiny stand-in for the API server, on a clock that tests move by hand."""

import copy
import itertools
from datetime import UTC, datetime

import msgspec

from core.engine.engine import WATCHED, Engine
from core.model.actions import Bind, Create, Delete, Log, Mark, Notify, Patch, SayWhy, Store
from core.model.events import CreateRejected, Deleted, Observed
from core.model.objects import ConfigMap
from core.model.volcano import SucceededPod
from core.server.journal.journal import Journal
from core.simulate.manifests import kind_named
from core.simulate.writes import as_patch, merge

KINDS = {kind.__name__: kind for kind in (*WATCHED, ConfigMap, SucceededPod)}


def decode(json):
    kind = KINDS.get(json["kind"]) or kind_named(json["apiVersion"], json["kind"])
    return msgspec.json.decode(msgspec.json.encode(json), type=kind)


class World:
    def __init__(self):
        self.now = 1_800_000_000.0
        self.engine = self.new_engine()
        self.objects = {}
        self.actions = []
        # Set it to False to leave Bindings in flight.
        self.binds_land = True
        # Set it to False to leave deleted pods terminating, unless their grace period is zero.
        self.pods_go_at_once = True
        # Set it to have the API server refuse to create pods, with that message.
        self.creation_refusal = ""
        self._serial = itertools.count(1)

    def new_engine(self):
        return Engine(Journal(clock=lambda: self.now))

    def stories(self):
        """The applications that have finished, and then the live and the rejected ones."""
        self.settle()
        journal = self.engine.witness
        return [*journal.finished, *journal.stories.values()]

    def add(self, *objects):
        """Create objects, each a second younger than the last."""
        for json in copy.deepcopy(objects):
            if json["kind"] == "Pod":
                self._ensure_namespace(json["metadata"]["namespace"])
            meta, serial = json["metadata"], next(self._serial)
            created = datetime.fromtimestamp(1_700_000_000 + serial, UTC).isoformat()
            meta.setdefault("uid", f"uid-{serial}")
            meta.setdefault("creationTimestamp", created)
            self.objects[json["kind"], meta.get("namespace", ""), meta["name"]] = json
            self._publish(json)

    def get(self, name, kind="Pod", namespace=None):
        if namespace is not None:
            return self.objects[kind, namespace, name]
        (found,) = (json for key, json in self.objects.items() if key[::2] == (kind, name))
        return found

    def patch(self, name, patch, kind="Pod", namespace=None):
        json = self.get(name, kind, namespace)
        merge(json, patch)
        self._publish(json)

    def delete(self, name, kind="Pod", namespace=None):
        json = self.get(name, kind, namespace)
        del self.objects[kind, json["metadata"].get("namespace", ""), name]
        self._announce(Deleted(decode(json)))

    def restart(self):
        self.engine = self.new_engine()
        for json in self.objects.values():
            self.engine.apply(Observed(decode(json)))

    def settle(self):
        """Decide until the engine has nothing left to do now. Returns the new actions."""
        start = len(self.actions)
        for _ in range(10_000):
            if (due := self.engine.wake_at) is None or due > self.now:
                return self.actions[start:]
            for action in self.engine.decide(self.now, 64):
                self.carry_out(action)
        raise AssertionError("the engine never came to rest")

    def carry_out(self, action):
        self.actions.append(action)
        self._carry_out(action)

    def advance(self, seconds):
        self.settle()
        self.now += seconds
        return self.settle()

    def uid(self, name):
        return self.get(name)["metadata"]["uid"]

    def node_of(self, name):
        self.settle()
        return self.get(name)["spec"].get("nodeName")

    def bound(self):
        self.settle()
        return {
            name: json["spec"]["nodeName"]
            for (kind, _, name), json in self.objects.items()
            if kind == "Pod" and json["spec"].get("nodeName")
        }

    def says(self, name):
        """The reason and message on a pod, or None."""
        self.settle()
        said = decode(self.get(name)).scheduled_condition
        return (said.reason, said.message) if said and said.status == "False" else None

    def reason(self, name):
        return (self.says(name) or (None,))[0]

    def queue(self, path):
        """Its report, or None."""
        self.settle()
        found = self.engine.queues()
        while found and found.path != path:
            found = next((q for q in found.children if f"{path}.".startswith(f"{q.path}.")), None)
        return found

    def pods(self):
        return [json for key, json in self.objects.items() if key[0] == "Pod"]

    def victims(self):
        self.settle()
        return [order.pod.metadata.name for order in self.done(Delete) if order.disruption]

    def finish_terminating(self):
        for meta in [json["metadata"] for json in self.pods()]:
            if "deletionTimestamp" in meta:
                self.delete(meta["name"], namespace=meta["namespace"])

    def done(self, kind):
        return [action for action in self.actions if isinstance(action, kind)]

    def _ensure_namespace(self, name):
        if ("Namespace", "", name) not in self.objects:
            self.add({"kind": "Namespace", "metadata": {"name": name}})

    def _publish(self, json):
        json["metadata"]["resourceVersion"] = str(next(self._serial))
        self._announce(Observed(decode(json)))

    def _announce(self, change):
        self.engine.apply(change)

    def _carry_out(self, action):
        match action:
            case Bind() if not self.binds_land:
                pass
            case Bind() | Mark() | Patch() | SayWhy():
                patch, guarded = as_patch(action), isinstance(action, Patch | SayWhy)
                self._write(patch.target, guarded=guarded, **copy.deepcopy(patch.changes))
            case Create() if self.creation_refusal:
                self.engine.apply(CreateRejected(action.key, self.creation_refusal))
            case Create(json):
                self.add(self._admitted(json))
            case Delete(pod):
                self._terminate(pod.metadata)
            case Store(configmap):
                self.add({"kind": "ConfigMap", **msgspec.to_builtins(configmap)})
            case _:
                assert isinstance(action, Notify | Log), action

    def _admitted(self, json):
        name = json["spec"].get("priorityClassName")
        priority = self.get(name, "PriorityClass")["value"] if name else 0
        return json | {"spec": json["spec"] | {"priority": priority}}

    def _terminate(self, meta):
        stored = self.objects.get(("Pod", meta.namespace, meta.name))
        if not stored or stored["metadata"]["uid"] != meta.uid:
            return
        grace = stored["spec"].get("terminationGracePeriodSeconds", 30)
        if self.pods_go_at_once or not grace or not stored["spec"].get("nodeName"):
            self.delete(meta.name, namespace=meta.namespace)
        elif "deletionTimestamp" not in stored["metadata"]:
            due = datetime.fromtimestamp(self.now + grace, UTC).isoformat()
            self.patch(meta.name, {"metadata": {"deletionTimestamp": due}}, "Pod", meta.namespace)

    def _write(self, target, *, guarded=False, **patch):
        meta, kind = target.metadata, type(target).__name__
        stored = self.objects.get((kind, meta.namespace, meta.name))
        if stored and not (
            guarded and stored["metadata"]["resourceVersion"] != meta.resource_version
        ):
            self.patch(meta.name, patch, kind, meta.namespace)
            return True
        return False
