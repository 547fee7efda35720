"""API objects as JSON: valid by default, for the engine and for a real API server alike."""

import json

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


def metadata(name, namespace=None, labels=None, annotations=None, **rest):
    given = {"namespace": namespace, "labels": labels, "annotations": annotations}
    return {"name": name, **{key: value for key, value in given.items() if value}, **rest}


def quantities(cpu=None, memory=None, extra=None):
    given = {"cpu": cpu, "memory": memory, **(extra or {})}
    return {name: str(value) for name, value in given.items() if value is not None}


def container(name="main", *, cpu=None, memory=None, extra=None, **fields):
    resources = {"requests": quantities(cpu, memory, extra)}
    if extra:
        resources["limits"] = quantities(extra=extra)
    return {"name": name, "image": "busybox", "resources": resources, **fields}


def pod(
    name,
    *,
    namespace="default",
    cpu=None,
    memory=None,
    extra=None,
    labels=None,
    annotations=None,
    meta=None,
    status=None,
    **spec,
):
    """`extra` holds other resources; any other keyword is a field of the spec, as in JSON."""
    containers = [container(cpu=cpu, memory=memory, extra=extra)]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(name, namespace, labels, annotations, **(meta or {})),
        "spec": {"schedulerName": "corral", "containers": containers, **spec},
        **({"status": status} if status else {}),
    }


def node(name, *, cpu="4", memory="16Gi", pods=110, extra=None, labels=None, **spec):
    room = quantities(cpu, memory, {"pods": pods, **(extra or {})})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata(name, labels={HOST: name, **(labels or {})}),
        "spec": spec,
        "status": {"capacity": room, "allocatable": room},
    }


def taint(key, effect="NoSchedule", value=""):
    return {"key": key, "value": value, "effect": effect}


def namespace(name, *, labels=None, annotations=None):
    return {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": metadata(name, None, labels, annotations),
    }


def settings(data, name="corral-config"):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata(name, "corral"),
        "data": data,
    }


def queue_file(text):
    return settings({"queues.yaml": text}, "yunikorn-configs")


def run_by(user, *groups):
    """The annotations by which the webhook names a pod's creator."""
    return {"yunikorn.apache.org/user.info": json.dumps({"user": user, "groups": groups})}


def claim(name, class_name="fast", *, size="1Gi", namespace="default", annotations=None, **spec):
    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata(name, namespace, None, annotations),
        "spec": {"storageClassName": class_name, **wanted, **spec},
    }


def volume(name, class_name="fast", *, size="1Gi", on=None, labels=None, **spec):
    """`on` maps a node label to the values from which the volume can be used."""
    offered = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}}
    if on:
        wanted = [{"key": key, "operator": "In", "values": values} for key, values in on.items()]
        offered["nodeAffinity"] = {
            "required": {"nodeSelectorTerms": [{"matchExpressions": wanted}]}
        }
    csi = {"driver": "disks.example.com", "volumeHandle": name}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": metadata(name, None, labels),
        "spec": {"storageClassName": class_name, "csi": csi, **offered, **spec},
        "status": {"phase": "Available"},
    }


def storage_object(kind, name, namespace=None, **fields):
    meta = metadata(name, namespace)
    return {"apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": meta, **fields}


def storage_class(name="fast", provisioner="disks.example.com", **fields):
    fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer", **fields}
    return storage_object("StorageClass", name, **fields)


def mounts(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
