"""The validator's rules about claims: bound, within reach of the node, and within its limits."""

from collections import Counter, defaultdict

from tests.bench.placement import admits, name_of


def volumes(placement):
    users = Counter()
    for node, pods in placement.by_node():
        attached = defaultdict(set)
        for pod in pods:
            for name in _claim_names(pod):
                claim = placement.others.get(("PersistentVolumeClaim", name))
                volume = claim and _volume_of(placement, claim)
                if not volume:
                    yield f"{name_of(pod)} was bound before its claim {name} was"
                    continue
                if not admits(volume["spec"].get("nodeAffinity", {}).get("required"), node):
                    yield f"{name_of(node)} cannot reach the volume of {name}"
                users[name] += 1
                if users[name] == 2 and "ReadWriteOncePod" in claim["spec"]["accessModes"]:
                    yield f"the ReadWriteOncePod claim {name} has more than one pod"
                if csi := volume["spec"].get("csi"):
                    attached[csi["driver"]].add(csi["volumeHandle"])
        csi_node = placement.others.get(("CSINode", name_of(node)))
        for driver in csi_node["spec"]["drivers"] if csi_node else ():
            limit = driver.get("allocatable", {}).get("count")
            if limit is not None and len(attached[driver["name"]]) > limit:
                yield f"{name_of(node)} is over its attach limit of {limit}"


def _claim_names(pod):
    for volume in pod["spec"].get("volumes", ()):
        if source := volume.get("persistentVolumeClaim"):
            yield f"{pod['metadata']['namespace']}/{source['claimName']}"
        elif "ephemeral" in volume:
            yield f"{name_of(pod)}-{volume['name']}"


def _volume_of(placement, claim):
    """The volume, if it and the claim name each other."""
    volume = placement.others.get(("PersistentVolume", claim["spec"].get("volumeName")))
    owner = volume and volume["spec"].get("claimRef")
    return volume if owner and name_of({"metadata": owner}) == name_of(claim) else None
