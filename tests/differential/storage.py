"""Random storage objects. No controller runs, so each stays in the state it was given."""

from tests.builders import HOST, ZONE, metadata
from tests.differential.dice import BETA_REGION, BETA_ZONE, NODES, REGION, REGIONS, ZONES

PLAIN, SIZED, EBS = "plain.example.com", "sized.example.com", "ebs.csi.aws.com"
PROVISIONERS = {
    "immediate": PLAIN,
    "local": "kubernetes.io/no-provisioner",
    "anywhere": PLAIN,
    "zonal": PLAIN,
    "sized": SIZED,
    "in-tree": "kubernetes.io/aws-ebs",
}
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_GIB = (1, 5, 10)
_SIZES = tuple(f"{size}Gi" for size in _GIB)
_DISKS = ("vol-1", "vol-2", "vol-3")


def _object(kind, meta, **fields):
    version = "v1" if kind.startswith("Persistent") else "storage.k8s.io/v1"
    return {"apiVersion": version, "kind": kind, "metadata": meta, **fields}


def number_of(name):
    return int(name.rpartition("-")[2])


def storage_class(dice, name):
    terms = [
        {"matchLabelExpressions": [{"key": key, "values": dice.some(values)}]}
        for key, values in dice.some(((ZONE, ZONES), ("rack", ("r1", "r2"))))
    ]
    return _object(
        "StorageClass",
        metadata(name),
        provisioner=PROVISIONERS[name],
        volumeBindingMode="Immediate" if name == "immediate" else "WaitForFirstConsumer",
        allowedTopologies=terms if name == "zonal" else None,
    )


def driver(dice, name):
    publishes = dice.chance(0.9 if name == SIZED else 0.1)
    return _object("CSIDriver", metadata(name), spec={"storageCapacity": publishes})


def csi_node(dice, name):
    drivers = [
        {
            "name": each,
            "nodeID": name,
            "allocatable": dice.maybe(0.6, {"count": dice.randint(0, 3)}),
        }
        for each in (PLAIN, SIZED, EBS)
        if dice.chance(0.85)
    ]
    migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    return _object("CSINode", metadata(name, annotations=migrated), spec={"drivers": drivers})


def capacity(dice, name):
    return _object(
        "CSIStorageCapacity",
        metadata(name, "default"),
        storageClassName=dice.pick("sized", "sized", "sized", "anywhere"),
        nodeTopology=dice.maybe(0.85, dice.selector({ZONE: ZONES})),
        **capacity_figures(dice),
    )


def capacity_figures(dice):
    return {
        "capacity": dice.maybe(0.9, dice.choice(_SIZES)),
        "maximumVolumeSize": dice.maybe(0.35, dice.choice(_SIZES)),
    }


def attachment(dice, name, volume_name):
    spec = {
        "attacher": dice.pick(PLAIN, PLAIN, PLAIN, SIZED),
        "nodeName": dice.choice(NODES),
        "source": {"persistentVolumeName": volume_name},
    }
    return _object("VolumeAttachment", metadata(name), spec=spec)


def free_volume(dice, name):
    """One that a waiting claim may match.

    No two are the same size. kube-scheduler picks among equals at random, and what a pod's first
    claim takes can decide whether its second finds anything.
    """
    extra_mib, size = divmod(number_of(name), len(_GIB))
    spec = {
        "storageClassName": dice.pick("local", "local", "local", "local", "zonal"),
        "capacity": {"storage": f"{_GIB[size] * 1024 + extra_mib}Mi"},
        "accessModes": ["ReadWriteOnce", *(["ReadWriteMany"] if dice.chance(0.5) else [])],
        "volumeMode": dice.maybe(0.15, "Block"),
        "volumeAttributesClassName": dice.maybe(0.15, "gold"),
        "nodeAffinity": dice.maybe(0.97, _reach(dice)),
        "csi": {"driver": PLAIN, "volumeHandle": name},
    }
    labels = dice.labels({"speed": ("fast", "slow")}, 0.8)
    return _object("PersistentVolume", metadata(name, labels=labels), spec=spec)


def bound_volume(dice, name):
    spec = {
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "nodeAffinity": dice.maybe(0.35, _reach(dice)),
    }
    if dice.chance(0.15):
        spec["awsElasticBlockStore"] = {"volumeID": dice.choice(_DISKS)}
    else:
        handle = dice.pick(name, name, name, "shared")
        spec["csi"] = {"driver": dice.pick(PLAIN, PLAIN, SIZED), "volumeHandle": handle}
    return _object("PersistentVolume", metadata(name, labels=zone_labels(dice)), spec=spec)


def zone_labels(dice):
    values = {ZONE: ZONES, BETA_ZONE: ZONES, REGION: REGIONS, BETA_REGION: REGIONS}
    return {key: dice.maybe(0.15, "__".join(dice.some(values[key]))) for key in values}


def waiting_claim(dice, name, namespace):
    wanted = dice.choices(
        ("local", "sized", "zonal", "anywhere", "in-tree", "immediate", "unknown", ""),
        (14, 6, 4, 3, 2, 1, 0.5, 0.5),
    )[0]
    annotations = {SELECTED_NODE: dice.maybe(0.12, dice.choice(NODES))}
    if dice.chance(0.1):
        annotations[BETA_CLASS], wanted = wanted, "immediate"
    spec = {
        "storageClassName": wanted,
        "accessModes": [dice.pick("ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany")],
        "resources": {"requests": {"storage": dice.choice(_SIZES)}},
        "volumeMode": dice.maybe(0.1, "Block"),
        "volumeAttributesClassName": dice.maybe(0.1, "gold"),
        "selector": dice.maybe(0.25, dice.selector({"speed": ("fast", "slow")})),
    }
    meta = metadata(name, namespace, annotations=annotations)
    return _object("PersistentVolumeClaim", meta, spec=spec)


def bound_claim(dice, name, namespace, volume_name):
    spec = {
        "storageClassName": dice.pick("immediate", "anywhere", ""),
        "accessModes": [dice.pick("ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod")],
        "resources": {"requests": {"storage": "1Gi"}},
        "volumeName": volume_name,
    }
    meta = metadata(name, namespace, annotations={BIND_COMPLETED: dice.maybe(0.9, "yes")})
    return _object("PersistentVolumeClaim", meta, spec=spec)


def inline_disk(dice):
    disk, read_only = dice.choice(_DISKS[:2]), dice.chance(0.6)
    iscsi = {"targetPortal": "127.0.0.1", "iqn": f"iqn.2001-04.com.example:{disk}", "lun": 0}
    monitors = dice.some(("127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"))
    rbd = {"monitors": monitors, "pool": dice.pick("rbd", "rbd", "other"), "image": disk}
    return dice.pick(
        {"awsElasticBlockStore": {"volumeID": disk, "readOnly": read_only}},
        {"gcePersistentDisk": {"pdName": disk, "readOnly": read_only}},
        {"iscsi": iscsi | {"readOnly": read_only}},
        {"rbd": rbd | {"readOnly": read_only}},
        {"csi": {"driver": PLAIN}},
    )


def _reach(dice):
    key, values = dice.pick((HOST, NODES), (HOST, NODES), (ZONE, ZONES))
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": dice.some(values)}]}
    if dice.chance(0.1):
        name = {"key": "metadata.name", "operator": "NotIn", "values": [dice.choice(NODES)]}
        term["matchFields"] = [name]
    return {"required": {"nodeSelectorTerms": [term]}}
