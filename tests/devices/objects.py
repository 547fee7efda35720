"""Device classes, slices and claims as JSON, and the work of Kubernetes' claim controller."""

from core.model.devices import FINALIZER
from core.model.resources import class_resource
from tests.builders import metadata, pod

DRIVER = "gpu.example.com"
GPUS = class_resource("gpu")


def _object(kind, meta, spec):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": meta, "spec": spec}


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def attribute(name, domain=DRIVER):
    return f'device.attributes["{domain}"].{name}'


def device_class(name="gpu", *expressions, driver=DRIVER, **spec):
    wanted = selectors(f'device.driver == "{driver}"', *expressions)
    return _object("DeviceClass", metadata(name), {"selectors": wanted, **spec})


def device(name, *, memory="80Gi", fields=None, **attributes):
    """An attribute's type follows its value's, unless that is a dict as in JSON."""
    kinds = {str: "string", int: "int", bool: "bool"}
    typed = {k: v if isinstance(v, dict) else {kinds[type(v)]: v} for k, v in attributes.items()}
    capacity = {"memory": {"value": memory}}
    return {"name": name, "attributes": typed, "capacity": capacity, **(fields or {})}


def gpus(count, **attributes):
    return [device(f"gpu-{number}", **attributes) for number in range(count)]


def device_slice(pool, devices, *, name=None, driver=DRIVER, generation=1, slices=1, **reach):
    """It is on the node named as its pool, unless `reach` has other fields of the spec."""
    spec = {
        "driver": driver,
        "pool": {"name": pool, "generation": generation, "resourceSliceCount": slices},
        "devices": devices,
        **(reach or {"nodeName": pool}),
    }
    return _object("ResourceSlice", metadata(name or f"{pool}-{driver}"), spec)


def option(count=1, *expressions, class_name="gpu", **fields):
    """`count` may be "All"."""
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": class_name, "selectors": selectors(*expressions), **amount, **fields}


def wanting(*requests, **fields):
    """A claim's spec. Each request is an option or a list of them, and they are named r0, r1..."""
    named = [
        {"name": f"r{number}", "exactly": each}
        if isinstance(each, dict)
        else {
            "name": f"r{number}",
            "firstAvailable": [{"name": f"o{place}", **one} for place, one in enumerate(each)],
        }
        for number, each in enumerate(requests or (option(),))
    ]
    return {"devices": {"requests": named, **fields}}


def device_claim(name, *requests, namespace="default", **fields):
    return _object("ResourceClaim", metadata(name, namespace), wanting(*requests, **fields))


def claim_template(name, *requests, namespace="default", **fields):
    spec = {"spec": wanting(*requests, **fields)}
    return _object("ResourceClaimTemplate", metadata(name, namespace), spec)


def using(*claims):
    return [{"name": name, "resourceClaimName": name} for name in claims]


def from_template(name="gpu"):
    return [{"name": "gpu", "resourceClaimTemplateName": name}]


def generated_for(user, claim):
    """The patch of the pod's status. The pod must have its UID."""
    meta = user["metadata"]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"]}
    claim["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    named = {"name": "gpu", "resourceClaimName": claim["metadata"]["name"]}
    return {"status": {"resourceClaimStatuses": [named]}}


def submit(world, user, *requests, **fields):
    """A pod, or the name for a plain one, and a claim of that name made for it from a template."""
    user = pod(user) if isinstance(user, str) else user
    name = user["metadata"]["name"]
    world.add(user | {"spec": user["spec"] | {"resourceClaims": from_template()}})
    claim = device_claim(name, *requests, **fields)
    status = generated_for(world.get(name), claim)
    world.add(claim)
    world.patch(name, status)


def devices_in(claim):
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", ())
    return [f"{each['pool']}/{each['device']}" for each in results]


def devices_of(world, name):
    world.settle()
    return devices_in(world.get(name, "ResourceClaim"))


def consumers(claim):
    return [each["name"] for each in claim.get("status", {}).get("reservedFor", ())]


def claims(world):
    return [json for key, json in world.objects.items() if key[0] == "ResourceClaim"]


def free_claims(world):
    """Take the pods that are gone off every claim, and free the claims that this leaves unused."""
    live = {each["metadata"]["uid"] for each in world.pods()}
    for claim in claims(world):
        before = claim.get("status", {}).get("reservedFor", ())
        if len(left := [each for each in before if each["uid"] in live]) < len(before):
            status = {"reservedFor": left or None}
            if not left and FINALIZER in claim["metadata"].get("finalizers", ()):
                status["allocation"] = None
            world.patch(claim["metadata"]["name"], {"status": status}, "ResourceClaim")
