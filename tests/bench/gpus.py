"""A backlog on nodes that all have GPUs, where every pod is ranked by packing."""

from tests.bench import objects
from tests.bench.objects import GPU, Scene


def on_gpu_nodes(rng, scaled):
    """As `plain`, but five Jobs in six ask for GPUs, with CPU and memory in proportion."""
    nodes = objects.nodes(scaled(5000), rng)
    for node in nodes:
        gpus = str(rng.choice((4, 8, 8)))
        for room in ("capacity", "allocatable"):
            node["status"][room][GPU] = gpus
    jobs = objects.jobs(scaled(10_000), rng, largest=scaled(objects.LARGEST_JOB))
    for job in jobs:
        (gpus,) = rng.choices((0, 1, 2, 4, 8), (4, 14, 3, 2, 1))
        if gpus:
            cores, gib = gpus * rng.randint(2, 8), gpus * rng.randint(4, 24)
            for pod in job:
                objects.set_requests(pod, cpu=str(cores), memory=f"{gib}Gi", **{GPU: str(gpus)})
                pod["spec"]["containers"][0]["resources"]["limits"] = {GPU: str(gpus)}
    return Scene(nodes, [pod for job in jobs for pod in job])
