"""A backlog in which every pod has a claim for GPUs, already generated from its Job's template."""

from tests.bench import objects
from tests.bench.objects import Scene
from tests.bench.ruled import NODES, TIMED_PODS
from tests.devices.objects import (
    DRIVER,
    attribute,
    device,
    device_claim,
    device_class,
    device_slice,
    from_template,
    option,
)

MODELS = {"L40S": "48Gi", "A100": "80Gi", "H100": "80Gi"}
GPUS_PER_NODE = 8
# What a Job may ask of its GPUs. The validator knows each by what it means.
SELECTORS = {
    f'{attribute("model")} == "H100"': lambda model: model == "H100",
    f'device.capacity["{DRIVER}"].memory.compareTo(quantity("64Gi")) >= 0': (
        lambda model: MODELS[model] == "80Gi"
    ),
}


def claiming(rng, scaled):
    """Half of the Jobs have a selector, and those with two GPUs want them on one NUMA node."""
    nodes = objects.nodes(scaled(NODES), rng)
    scene = Scene(nodes, devices=[device_class()], ceiling="allocate")
    for number, node in enumerate(nodes):
        name, (model, memory) = node["metadata"]["name"], list(MODELS.items())[number % len(MODELS)]
        own = [
            device(f"gpu-{n}", memory=memory, model=model, numa=n // 4, uuid=f"{name}-{n}")
            for n in range(GPUS_PER_NODE)
        ]
        scene.devices.append(device_slice(name, own))
    for job in objects.jobs(scaled(TIMED_PODS), rng, largest=scaled(objects.LARGEST_JOB)):
        (count,) = rng.choices((1, 2, 4), (6, 3, 1))
        wanted = option(count, *rng.sample(list(SELECTORS), rng.randrange(2)))
        tied = [{"matchAttribute": f"{DRIVER}/numa"}] * (count == 2)
        for pod in job:
            name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
            pod["spec"]["resourceClaims"] = from_template()
            pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
            scene.claims[name] = device_claim(name, wanted, namespace=namespace, constraints=tied)
        scene.pods += job
    return scene
