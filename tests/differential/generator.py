"""A small cluster that changes at random from round to round, and the pods that probe it.

The cluster is a fixed set of named slots. Each round some are emptied, refilled under a new UID or
edited in place, so references dangle and mend as they do in a real cluster. Only the seed decides.
"""

import itertools

from tests import builders
from tests.builders import HOST
from tests.differential import dice as words
from tests.differential import pods, storage
from tests.differential.dice import GPU, NAMESPACES, NODES, Dice, without_nulls

OURS, OTHER = "corral", "other-scheduler"
_RESIDENTS, _NOMINEES, _CLAIMS, _FREE_VOLUMES = 36, 6, 14, 16
_CLAIM_NAMESPACE = NAMESPACES[0]
_HOLD = ["example.com/hold"]


class Generator:
    def __init__(self, api, seed):
        self._api = api
        self._dice = dice = Dice(seed)
        self._serial = itertools.count()
        self._stored = {}
        self._passing = []
        self._slots = [
            *_slots(NODES, self._node, self._edit_node),
            *_slots(storage.PROVISIONERS, self._made_by(storage.storage_class)),
            *_slots((storage.PLAIN, storage.SIZED), self._made_by(storage.driver)),
            *_slots(NODES, self._made_by(storage.csi_node)),
            *_slots(_names("room", 7), self._made_by(storage.capacity), self._edit_capacity),
            *_slots(_names("volume", _CLAIMS), self._bound_volume, self._edit_zones),
            *_slots(_names("bound", _CLAIMS), self._bound_claim, self._edit_claim),
            *_slots(_names("waiting", _CLAIMS), self._waiting_claim, self._edit_claim),
            *_slots(_names("free", _FREE_VOLUMES), self._free_volume, self._edit_free_volume),
            *_slots(_names("attachment", 6), self._attachment),
            *_slots(_names("resident", _RESIDENTS), self._resident, self._edit_resident),
            *_slots(_names("nominee", _NOMINEES), self._nominee, self._edit_nominee),
        ]
        for name in NAMESPACES:
            self._create(builders.namespace(name, labels=dice.labels(words.NAMESPACE_LABELS, 0.8)))

    def next_round(self, probes):
        """Change the cluster, replace the probes, and return the UIDs of the new ones."""
        dice = self._dice
        while self._passing:
            self._remove(self._passing.pop())
        labels = dice.labels(words.NAMESPACE_LABELS, 0.8)
        self._api.patch("Namespace", dice.choice(NAMESPACES), {"metadata": {"labels": labels}})
        for slot in self._slots:
            name, make, edit = slot
            if slot not in self._stored:
                self._stored[slot] = make(name)
            elif dice.chance(0.02):
                self._remove(self._stored.pop(slot))
            elif dice.chance(0.25):
                self._remove(self._stored[slot])
                self._stored[slot] = make(name)
            elif edit and dice.chance(0.25):
                edit(self._stored[slot])
        return [self._probe()["metadata"]["uid"] for _ in range(probes)]

    # Nodes

    def _node(self, name):
        return self._create(builders.node(name) | self._node_fields(name))

    def _edit_node(self, node):
        fields = self._node_fields(node["metadata"]["name"])
        self._patch(node, {"status": fields.pop("status")}, "status")
        self._patch(node, fields)

    def _node_fields(self, name):
        dice = self._dice
        labels = dice.labels(words.NODE_LABELS, 0.85)
        labels |= dice.labels({words.REGION: words.REGIONS}, 0.6)
        labels |= dice.labels({words.BETA_ZONE: words.ZONES}, 0.15)
        labels[HOST] = name if dice.chance(0.9) else dice.pick(None, *NODES[:2])
        taints = [
            builders.taint(key, dice.choice(words.EFFECTS), dice.choice(words.TAINT_VALUES))
            for key in words.TAINT_KEYS
            if dice.chance(0.3)
        ]
        room = {
            "cpu": dice.pick("4", "6", "7500m", "10"),
            "memory": dice.pick("6Gi", "8G", "16Gi"),
            "pods": dice.pick("4", *["110"] * 8),
            "ephemeral-storage": dice.pick("10Gi", "20Gi"),
            "hugepages-2Mi": dice.maybe(0.6, "128Mi"),
            GPU: dice.maybe(0.6, dice.pick("1", "2")),
        }
        return {
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": taints, "unschedulable": dice.chance(0.15)},
            "status": {"allocatable": room, "capacity": {"cpu": "64", "memory": "1Ti"}},
        }

    # Storage

    def _edit_capacity(self, capacity):
        self._patch(capacity, storage.capacity_figures(self._dice))

    def _bound_volume(self, name):
        return self._create(storage.bound_volume(self._dice, name))

    def _edit_zones(self, volume):
        self._patch(volume, {"metadata": {"labels": storage.zone_labels(self._dice)}})

    def _free_volume(self, name):
        volume = self._create(storage.free_volume(self._dice, name))
        self._edit_free_volume(volume)
        return volume

    def _edit_free_volume(self, volume):
        dice = self._dice
        claim = {
            "namespace": _CLAIM_NAMESPACE,
            # Of two volumes that name one claim, kube-scheduler would take either at random.
            "name": f"waiting-{storage.number_of(volume['metadata']['name'])}",
            "uid": dice.maybe(0.3, "an-earlier-claim"),
        }
        self._patch(volume, {"spec": {"claimRef": dice.maybe(0.2, claim)}})
        phase = "Available" if dice.chance(0.85) else "Released"
        self._patch(volume, {"status": {"phase": phase}}, "status")
        if dice.chance(0.1):
            self._start_deleting(volume)

    def _bound_claim(self, name):
        volume = name.replace("bound", "volume")
        return self._create(storage.bound_claim(self._dice, name, _CLAIM_NAMESPACE, volume))

    def _waiting_claim(self, name):
        return self._create(storage.waiting_claim(self._dice, name, _CLAIM_NAMESPACE))

    def _edit_claim(self, claim):
        dice = self._dice
        selected = {storage.SELECTED_NODE: dice.maybe(0.5, dice.choice(NODES))}
        self._patch(claim, {"metadata": {"annotations": selected}})
        self._spoil_claim(claim, 0.05)

    def _spoil_claim(self, claim, probability):
        if self._dice.chance(probability):
            self._start_deleting(claim)
        elif self._dice.chance(probability):
            self._patch(claim, {"status": {"phase": "Lost"}}, "status")

    def _attachment(self, name):
        volume = f"volume-{self._dice.randrange(_CLAIMS)}"
        return self._create(storage.attachment(self._dice, name, volume))

    # Pods

    def _resident(self, name):
        dice = self._dice
        pod = self._neighbour(name, dice.pick(OURS, OTHER))
        pod["spec"]["nodeName"] = dice.choice(NODES)
        pod = self._create_pod(pod)
        if dice.chance(0.4):
            self._edit_resident(pod)
        return pod

    def _edit_resident(self, pod):
        dice, meta = self._dice, pod["metadata"]
        if dice.chance(0.5):
            self._patch(pod, {"status": without_nulls(pods.resize_status(dice, pod))}, "status")
        elif dice.chance(0.5):
            # With no kubelet to finish the job, it stays terminating.
            self._patch(pod, {"metadata": {"finalizers": _HOLD}})
            self._api.delete("Pod", meta["name"], meta["namespace"], grace=3600)
        elif dice.chance(0.8):
            self._patch(pod, {"metadata": {"labels": pods.labels(dice)}})
        else:
            self._patch(pod, {"status": {"phase": "Succeeded"}}, "status")

    def _nominee(self, name):
        pod = self._create_pod(self._neighbour(name, OTHER, repels=0.5))
        self._nominate(pod, self._dice.choice(NODES))
        return pod

    def _edit_nominee(self, pod):
        dice, meta = self._dice, pod["metadata"]
        if pod["spec"].get("nodeName"):
            self._edit_resident(pod)
        elif dice.chance(0.7):
            self._nominate(pod, dice.maybe(0.7, dice.choice(NODES)))
        else:
            node = pod["spec"]["nodeName"] = dice.choice(NODES)
            path = self._api.path("Pod", meta["name"], meta["namespace"])
            binding = {"metadata": {"name": meta["name"]}, "target": {"name": node}}
            self._api.request("POST", f"{path}/binding", binding)

    def _nominate(self, pod, node):
        self._patch(pod, {"status": {"nominatedNodeName": node}}, "status")

    def _neighbour(self, name, scheduler, repels=0.15):
        pod = pods.plain(self._dice, name, scheduler)
        odds = {
            pods.resources: 0.6,
            pods.host_ports: 0.3,
            pods.repels_others: repels,
            pods.pod_affinity: 0.05,
            pods.spread: 0.05,
            self._use_claims: 0.25,
            self._use_disks: 0.4,
        }
        for theme, probability in odds.items():
            if self._dice.chance(probability):
                theme(self._dice, pod)
        return pod

    def _probe(self):
        dice = self._dice
        nominated = dice.chance(0.02)
        pod = pods.plain(dice, f"probe-{next(self._serial)}", OTHER if nominated else OURS)
        weights = {
            pods.resources: 3,
            pods.large: 2,
            pods.tolerations: 2,
            pods.node_selector: 0.5,
            pods.node_affinity: 2,
            pods.host_ports: 2,
            pods.pod_affinity: 3,
            pods.pod_anti_affinity: 2,
            pods.spread: 5,
            pods.preferences: 0.5,
            self._use_claims: 4,
            self._use_new_claims: 4,
            self._use_disks: 2.5,
            self._use_ephemeral_claim: 1,
        }
        chosen = dice.choices(list(weights), weights.values(), k=dice.pick(1, 1, 1, 2, 2, 3))
        for theme in weights:
            if theme in chosen:
                theme(dice, pod)
        # The API server folds `matchLabelKeys` into selectors only for labels present at creation.
        late = pods.spread in chosen and dice.chance(0.5)
        version = pod["metadata"]["labels"].pop("version") if late else None
        pod = self._create_pod(pod)
        if version:
            self._patch(pod, {"metadata": {"labels": {"version": version}}})
        # No scheduler nominates a pod whose ephemeral claim is another's. One makes kube-scheduler
        # fail on every pod with a volume, and drop their nominations.
        if nominated and self._use_ephemeral_claim not in chosen:
            self._nominate(pod, dice.choice(NODES))
        self._passing.append(pod)
        return pod

    def _use_claims(self, dice, pod):
        pod["metadata"]["namespace"] = _CLAIM_NAMESPACE if dice.chance(0.98) else NAMESPACES[1]
        names = _names("bound", _CLAIMS) + _names("waiting", _CLAIMS)
        for name in dice.sample(names, dice.pick(1, 1, 1, 1, 2, 3)):
            _mount(pod, {"persistentVolumeClaim": {"claimName": name}})

    def _use_new_claims(self, dice, pod):
        """One claim, or twins that compete for the same volumes."""
        claim = storage.waiting_claim(dice, "", pod["metadata"]["namespace"])
        for _ in range(dice.pick(1, 1, 1, 2)):
            name = claim["metadata"]["name"] = f"new-{next(self._serial)}"
            self._passing.append(created := self._create(claim))
            self._spoil_claim(created, 0.04)
            _mount(pod, {"persistentVolumeClaim": {"claimName": name}})

    def _use_disks(self, dice, pod):
        for disk in dice.several(storage.inline_disk):
            _mount(pod, disk)

    def _use_ephemeral_claim(self, dice, pod):
        template = {"spec": storage.waiting_claim(dice, "", "")["spec"]}
        _mount(pod, {"ephemeral": {"volumeClaimTemplate": template}})

    def _create_pod(self, pod):
        """Also does the ephemeral volume controller's work, though not always, or rightly."""
        dice, pod = self._dice, self._create(pod)
        meta = pod["metadata"]
        for volume in pod["spec"].get("volumes", ()):
            if "ephemeral" in volume and dice.chance(0.9):
                name = f"{meta['name']}-{volume['name']}"
                claim = storage.waiting_claim(dice, name, meta["namespace"])
                uid = meta["uid"] if dice.chance(0.75) else "an-earlier-pod"
                owner = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": uid}
                claim["metadata"]["ownerReferences"] = [owner | {"controller": True}]
                self._passing.append(self._create(claim))
        return pod

    # Writes

    def _made_by(self, make):
        return lambda name: self._create(make(self._dice, name))

    def _create(self, json):
        return self._api.create(without_nulls(json))

    def _patch(self, json, patch, subresource=""):
        meta = json["metadata"]
        namespace = meta.get("namespace", "")
        json.update(self._api.patch(json["kind"], meta["name"], patch, namespace, subresource))

    def _start_deleting(self, json):
        meta = json["metadata"]
        self._patch(json, {"metadata": {"finalizers": _HOLD}})
        self._api.delete(json["kind"], meta["name"], meta.get("namespace", ""))

    def _remove(self, json):
        meta = json["metadata"]
        self._api.delete(json["kind"], meta["name"], meta.get("namespace", ""), grace=0)
        if meta.get("finalizers"):
            self._patch(json, {"metadata": {"finalizers": None}})


def _slots(names, make, edit=None):
    return [(name, make, edit) for name in names]


def _names(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]


def _mount(pod, source):
    volumes = pod["spec"].setdefault("volumes", [])
    volumes.append({"name": f"v{len(volumes)}", **source})
