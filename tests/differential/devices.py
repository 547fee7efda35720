"""Devices that change from round to round, and probes that claim them.

It keeps clear of all that makes kube-scheduler report an error or not try a pod at all: claims that
are missing, selectors that fail, pools that are not whole, and `All` under a constraint or as a
later option.
"""

from itertools import count

from tests import builders
from tests.devices.objects import (
    DRIVER,
    attribute,
    device,
    device_claim,
    device_class,
    device_slice,
    option,
    using,
)
from tests.differential.dice import NODES, ZONES, Dice, without_nulls
from tests.differential.generator import OURS

NAMESPACE, NICS = "devices", "nic.example.com"
_NUMA = f"{DRIVER}/numa"
_MEMORY = f'device.capacity["{DRIVER}"].memory'
_SELECTORS = (
    f"{attribute('model')} == 'a'",
    f"{attribute('model')}.upperAscii() in ['A', 'C']",
    f"has({attribute('numa')}) && {attribute('numa')} == 0",
    f"{attribute('?numa')}.orValue(7) > 0",
    f"!has({attribute('tier', 'other.example.com')})",
    f"cel.bind(own, device.attributes['{DRIVER}'], 'numa' in own && !own.ecc)",
    f"{_MEMORY}.compareTo(quantity('40Gi')) >= 0",
    f"{_MEMORY}.isLessThan(quantity('43G'))",
    f"{attribute('firmware')}.isGreaterThan(semver('1.9.0'))",
)
_ALLOCATED = 8


class Devices:
    def __init__(self, api, seed):
        self._api, self._dice, self._serial = api, Dice(f"devices {seed}"), count()
        self._slices, self._passing = {}, []
        admin = {"resource.kubernetes.io/admin-access": "true"}
        api.create(builders.namespace(NAMESPACE, labels=admin))
        api.create(device_class())
        api.create(device_class("nic", driver=NICS))
        api.create(device_class("picky"))

    def next_round(self, probes):
        """Change the devices and who has them, and return the UIDs of new probes."""
        dice = self._dice
        self._remove(self._passing)
        picky = device_class("picky", dice.choice(_SELECTORS))
        self._api.patch("DeviceClass", "picky", {"spec": picky["spec"]})
        for pool in (*NODES, *ZONES, "cloud"):
            if pool not in self._slices or dice.chance(0.5):
                self._remove(self._slices.get(pool, []))
                self._slices[pool] = [self._api.create(each) for each in self._pool(pool)]
        for number in range(_ALLOCATED):
            self._allocate(f"allocated-{number}")
        return [self._probe()["metadata"]["uid"] for _ in range(probes)]

    def _pool(self, pool):
        dice = self._dice
        if pool not in NODES:
            term = {
                "matchExpressions": [{"key": builders.ZONE, "operator": "In", "values": [pool]}]
            }
            reach = {"nodeSelector": {"nodeSelectorTerms": [term]}}
            nics = [device("nic", **{_NUMA: dice.randrange(2)})] * dice.chance(0.7)
            reach = reach if pool in ZONES else {"allNodes": True}
            return [device_slice(pool, nics, driver=NICS, **reach)]
        parts = dice.pick(0, 1, 1, 1, 2, 2)
        whole = [
            device_slice(pool, self._gpus(part), name=f"{pool}-{part}", generation=2, slices=parts)
            for part in range(parts)
        ]
        old = device_slice(pool, self._gpus("old"), name=f"{pool}-old")
        return whole + [old] * (bool(parts) and dice.chance(0.3))

    def _gpus(self, prefix):
        dice = self._dice
        return [
            device(
                f"gpu-{prefix}-{number}",
                memory=dice.pick("16Gi", "40Gi", "40G", "80Gi"),
                model=dice.choice("abc"),
                ecc=dice.chance(0.5),
                firmware={"version": dice.pick("1.2.0", "1.9.0", "1.10.0", "1.9.1-rc.1")},
                **without_nulls({dice.pick("numa", _NUMA): dice.maybe(0.85, dice.randrange(2))}),
            )
            for number in range(dice.randint(1, 3))
        ]

    def _allocate(self, name):
        """For a pod that does not exist, so that kube-scheduler leaves the claim as it is."""
        dice = self._dice
        specs = [each["spec"] for pool in self._slices.values() for each in pool]
        spec = dice.choice([each for each in specs if each.get("devices")])
        is_admin = dice.maybe(0.3, True)
        claim = device_claim(name, option(adminAccess=is_admin), namespace=NAMESPACE)
        self._passing.append(self._api.create(without_nulls(claim)))
        result = {"request": "r0", "driver": spec["driver"], "pool": spec["pool"]["name"]}
        result |= {"device": dice.choice(spec["devices"])["name"], "adminAccess": is_admin}
        named = {"key": "metadata.name", "operator": "In", "values": [spec.get("nodeName")]}
        own = spec.get("nodeName") and {"nodeSelectorTerms": [{"matchFields": [named]}]}
        status = {
            "allocation": {
                "devices": {"results": [result]},
                "nodeSelector": own or spec.get("nodeSelector"),
            },
            "reservedFor": [{"resource": "pods", "name": name, "uid": name}],
        }
        self._api.patch(
            "ResourceClaim", name, {"status": without_nulls(status)}, NAMESPACE, "status"
        )

    def _probe(self):
        dice = self._dice
        names = [self._claim() for _ in range(dice.pick(0, *[1] * 7, 2, 2))]
        if not names or dice.chance(0.05):
            names.append(f"allocated-{dice.randrange(_ALLOCATED)}")
        probe = builders.pod(
            f"claimant-{next(self._serial)}",
            namespace=NAMESPACE,
            schedulerName=OURS,
            priority=1000,
            preemptionPolicy="Never",
            tolerations=[{"operator": "Exists"}],
            resourceClaims=using(*names),
        )
        self._passing.append(self._api.create(probe))
        return self._passing[-1]

    def _claim(self):
        dice, name = self._dice, f"claim-{next(self._serial)}"
        is_tied = dice.chance(0.4)
        firsts = [self._option(may_be_all=not is_tied) for _ in range(dice.pick(1, 1, 2))]
        requests = [
            each if dice.chance(0.7) else [each, self._option(may_be_all=False)] for each in firsts
        ]
        among = dice.maybe(0.3, ["r0/o1" if isinstance(requests[0], list) else "r0"])
        tie = {"matchAttribute": _NUMA, "requests": among}
        claim = device_claim(name, *requests, namespace=NAMESPACE, constraints=[tie] * is_tied)
        self._passing.append(self._api.create(without_nulls(claim)))
        return name

    def _option(self, *, may_be_all):
        dice = self._dice
        (name,) = dice.choices(("gpu", "picky", "nic", "absent"), (30, 8, 8, 1))
        wanted = dice.sample(_SELECTORS, dice.pick(0, 1, 1)) if name != "nic" else ()
        amount = "All" if may_be_all and dice.chance(0.25) else dice.pick(1, 1, 1, 2, 2, 3)
        return option(amount, *wanted, class_name=name)

    def _remove(self, objects):
        while objects:
            json = objects.pop()
            meta = json["metadata"]
            self._api.delete(json["kind"], meta["name"], meta.get("namespace", ""), grace=0)
