"""Times every route on an idle scheduler: `python -m tests.bench.routes`. No cluster is needed."""

import asyncio
import gc
import random
import time
from statistics import median

from core.model import keys
from tests import builders
from tests.bench import objects
from tests.bench.queues import SHUT, USERS, tree_file
from tests.server.served import P, Served

SIZES = ((50, 500), (5000, 50_000))
RUNS = 3
# The queue of the first application.
LEAF = "root.q0.q0.q0.q0"
PATHS = (
    *(f"/ws/v1/{path}" for path in ("clusters", "config", "validate-conf", "partitions")),
    *(f"{P}/{path}" for path in ("placementrules", "queues", f"queue/{LEAF}")),
    *(f"{P}/queue/{LEAF}/{path}" for path in ("applications", "application/job-0000")),
    *(f"{P}/applications/{state}" for state in ("active", "rejected", "completed")),
    *(f"{P}/{path}" for path in ("application/job-0000", "nodes", "node/node-00000")),
    *(f"{P}/usage/{path}" for path in ("users", "user/user-0", "groups")),
    *(f"/ws/v1/history/{path}" for path in ("apps", "containers")),
    *(f"/ws/v1/scheduler/{path}" for path in ("healthcheck", "node-utilizations")),
    *("/ws/v1/events/batch", "/debug/fullstatedump", "/metrics"),
    *("/dashboard/overview", "/dashboard/why/{uid}"),
)


def fill(world, nodes, pods):
    """The `queues` workload's tree of 1,000 leaves. One application in ten waits for quota."""
    rng = random.Random(1)
    world.add(builders.queue_file(tree_file()), *objects.nodes(nodes, rng))
    for number, job in enumerate(objects.jobs(pods, rng)):
        leaf = f"q{number % 5}.q{number // 5 % 5}.q{number // 25 % 5}.q{number // 125 % 8}"
        for pod in job:
            objects.set_requests(pod, cpu=rng.choice(("250m", "1")))
            pod["metadata"]["labels"][keys.QUEUE] = f"root.{SHUT if number % 10 == 9 else leaf}"
            pod["metadata"]["annotations"] = builders.run_by(f"user-{number % USERS}")
        world.add(*job)
    world.advance(86_400)


def ask(served, path, body):
    """CPU seconds, the client's included, and bytes."""
    options = {"method": "POST", "body": body} if path.endswith("validate-conf") else {}
    began = time.process_time()
    reply = served.request(path, **options)
    assert reply.status == 200, reply.data
    return time.process_time() - began, len(reply.data)


async def longest_hold(work):
    """The most CPU time for which the loop served nothing else."""
    task, longest = asyncio.create_task(asyncio.to_thread(work)), 0
    while not task.done():
        began = time.thread_time()
        await asyncio.sleep(0)
        longest = max(longest, time.thread_time() - began)
    await task
    return longest


def measure(nodes, pods):
    body = tree_file(2).encode()
    with Served() as served:
        served.call(fill, served.world, nodes, pods)
        gc.collect()
        gc.freeze()
        uid = served.get("/dashboard/overview")["waiting"][0]["uid"]
        for path in (each.format(uid=uid) for each in PATHS):
            runs = [ask(served, path, body) for _ in range(RUNS)]
            hold = served.run(longest_hold(lambda path=path: ask(served, path, body)))
            yield 1000 * median(seconds for seconds, _ in runs), runs[0][1] / 1000, 1000 * hold


def main():
    gc.set_threshold(50_000, 20, 20)  # As in the scheduler.
    small, large = (list(measure(*size)) for size in SIZES)
    print("| Route | Small, ms | Large, ms | Large, kB | Longest hold, ms |\n" + "| --- " * 5 + "|")
    for path, (ms, *_), figures in zip(PATHS, small, large, strict=True):
        cells = (f"{each:,.0f}" if each >= 1 else "<1" for each in (ms, *figures))
        print(f"| `{path.replace(P, 'P').removeprefix('/ws/v1/')}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
