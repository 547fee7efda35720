"""A small shared cluster. `python -m tests.server.showcase FILE` takes the README's screenshot."""

import sys
from datetime import UTC, datetime

from tests.builders import node, taint
from tests.queues.trees import configure, members
from tests.server.browser import chromium
from tests.server.served import Served

GPU = "nvidia.com/gpu"


def terms(**kinds):
    amounts = (f"{kind}: {{{text}}}" for kind, text in kinds.items())
    return f"resources: {{{', '.join(amounts)}}}"


def fill(world):
    train = terms(guaranteed=f"cpu: 48, memory: 384Gi, {GPU}: 12", max=f"{GPU}: 20")
    tune = terms(guaranteed=f"cpu: 24, {GPU}: 8", max=f"cpu: 48, {GPU}: 12")
    etl = terms(guaranteed="cpu: 32, memory: 128Gi", max="cpu: 128, memory: 512Gi")
    configure(
        world,
        f"name: ml, {terms(max=f'{GPU}: 28')}, "
        f"queues: [{{name: train, {train}}}, {{name: tune, {tune}}}]",
        f"name: etl, {etl}",
    )
    world.add(*(node(f"gpu-{n}", cpu="48", memory="384Gi", extra={GPU: 8}) for n in range(1, 5)))
    world.add(*(node(f"cpu-{n}", cpu="32", memory="128Gi") for n in range(1, 4)))
    for name, key in (
        ("cpu-4", "disk-pressure"),
        ("cpu-5", "unschedulable"),
        ("cpu-6", "not-ready"),
    ):
        world.add(node(name, cpu="32", memory="128Gi", taints=[taint(f"node.kubernetes.io/{key}")]))
    for minutes, namespace, name, count, queue, cpu, memory, gpus in (
        (95, "research", "pretrain", 4, "ml.train", "16", "128Gi", 4),
        (41, "research", "ablation", 4, "ml.train", "8", "32Gi", 2),
        (30, "vision", "sweep", 5, "ml.tune", "4", "16Gi", 1),
        (18, "data", "nightly", 15, "etl", "4", "20Gi", 0),
        (12, "data", "backfill", 1, "etl", "64", "120Gi", 0),
        (3, "vision", "notebook", 1, "ml.play", "1", "1Gi", 0),
    ):
        created = datetime.fromtimestamp(world.now - 60 * minutes, UTC).isoformat()
        size = {"cpu": cpu, "memory": memory, "extra": {GPU: gpus} if gpus else None}
        who = {"namespace": namespace, "user": f"{namespace}-ci"}
        meta = {"creationTimestamp": created}
        world.add(*members(name, count, f"root.{queue}", **who, **size, meta=meta))
        world.settle()


def main():
    with Served() as served, chromium() as browser:
        served.call(fill, served.world)
        page = browser.new_page(viewport={"width": 1280, "height": 600})
        page.goto(served.url)
        page.locator("summary").first.click()
        page.locator("[role=option]", has_text="gpu-1").click()
        page.locator("#node h3").wait_for()
        page.locator(".why dl").first.wait_for()
        page.mouse.move(0, 0)
        page.screenshot(path=sys.argv[1], full_page=True)


if __name__ == "__main__":
    main()
