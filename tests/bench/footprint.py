"""Peak resident memory, behind the chart's requests: python -m tests.bench.footprint

The scheduler lists a generated cluster from a stand-in server, and does not lead.
"""

import json
import re
from pathlib import Path
from random import Random
from urllib.parse import parse_qs, urlsplit

import psutil

from core.model.keys import ENABLED
from core.sandbox.sandbox import Sandbox
from tests import builders
from tests.bench import objects
from tests.cluster.surfaces import get
from tests.kube.stand_in import kubeconfig, listing, serving

SIZES = ((100, 2000), (5000, 10_000), (5000, 50_000))
ADMISSIONS = 300


def peak_mib(pid):
    """With that of its children."""
    family = (pid, *(child.pid for child in psutil.Process(pid).children()))
    texts = (Path(f"/proc/{each}/status").read_text() for each in family)
    return sum(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in texts) // 1024


def pages_of(node_count, pod_count):
    rng = Random(1)
    pods = objects.pods(pod_count, rng)
    for number, pod in enumerate(pods):
        pod["metadata"]["uid"] = f"{number:036}"
        pod["spec"]["nodeName"] = objects.node_name(number % node_count)
    namespaces = [builders.namespace(name) for name in objects.NAMESPACES]
    stored = {"nodes": objects.nodes(node_count, rng), "pods": pods, "namespaces": namespaces}

    def respond(request):
        url = urlsplit(request.path)
        query = parse_qs(url.query)
        if "/leases/" in url.path:
            held = {"holderIdentity": "another", "leaseDurationSeconds": 3600}
            return 200, {"metadata": {"resourceVersion": "1"}, "spec": held}
        if "limit" not in query:
            return None
        items = [] if "labelSelector" in query else stored.get(url.path.split("/")[-1], [])
        start = int(query.get("continue", [0])[0])
        end = start + int(query["limit"][0])
        page = listing(*items[start:end])
        page["metadata"]["continue"] = str(end) if end < len(items) else ""
        return 200, json.dumps(page).encode()

    return respond


def main():
    with Sandbox(controllers=False) as box:
        box.install()
        box.start_webhook()
        box.add_namespace(builders.namespace("team", labels={ENABLED: "true"}))
        for _ in range(ADMISSIONS):
            box.api.create(builders.pod("p", namespace="team"), dry_run=True)
        print(f"webhook, after {ADMISSIONS} pods: {peak_mib(box.webhook.pid)} MiB", flush=True)
        for nodes, pods in SIZES:
            with serving(pages_of(nodes, pods)) as url:
                scheduler = box.start_scheduler(kubeconfig(box.dir, url))
                # A question makes the engine file every pod.
                get(box, "/metrics")
                mib = peak_mib(scheduler.pid)
                scheduler.kill()
            print(f"scheduler, {nodes:,} nodes and {pods:,} pods: {mib} MiB", flush=True)


if __name__ == "__main__":
    main()
