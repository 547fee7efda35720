"""The questions against a real API server, and what the real scheduler then does."""

import json

from core.sandbox.waiting import wait_for
from tests.builders import metadata, node, pod, settings
from tests.cluster.surfaces import corral, wait_until_bound, wait_until_it_says
from tests.cluster.test_queues import capped, put_in_force, submit
from tests.queues.trees import member, tree
from tests.simulate.asking import job

RBAC = "rbac.authorization.k8s.io"


def ask(cluster, *args):
    done = corral(cluster, *args, "-o", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_remedy_makes_the_pod_run_and_a_snapshot_gives_the_same(cluster, namespace, tmp_path):
    work = namespace()
    put_in_force(cluster, capped(1))
    cluster.add_node(node("n", cpu=1))
    submit(cluster, "x", work)
    wait_until_bound(cluster, "x", work)
    applied = member("y", "root.a", namespace=work)
    applied["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
    cluster.kubectl("apply", "-f", "-", stdin=json.dumps(applied))
    said = wait_until_it_says(cluster, "y", work, "QuotaExceeded")

    answer = ask(cluster, "why", "y", "-n", work)
    assert answer["message"] == said["message"]
    assert answer["remedy"] == [
        "raise the max cpu of queue root.a from 1 to 2",
        "add 1 node like n",
    ]
    corral(cluster, "snapshot", saved := tmp_path / "snapshot.json")
    assert "hunter2" not in saved.read_text()
    assert ask(cluster, "why", "y", "--from", saved) == answer
    saved.write_text(cluster.kubectl("get", "nodes,pods", "-A", "-o", "yaml"))
    assert ask(cluster, "why", "y", "--from", saved)["condition"].endswith(said["message"])

    put_in_force(cluster, capped(2))
    cluster.add_node(node("m", cpu=1))
    wait_until_bound(cluster, "y", work)


def test_a_plan_is_what_then_happens(cluster, namespace, tmp_path):
    work = namespace(annotations={"corral/node-selector": "pool=a"})
    put_in_force(cluster, capped(1))
    cluster.add_node(node("n", cpu=3, labels={"pool": "a"}))
    cluster.add_node(node("outside", cpu=64))
    for name in ("x", "y"):
        submit(cluster, name, work)
    wait_until_it_says(cluster, "y", work, "QuotaExceeded")
    new = job("new", member("new", "root.a", namespace=work, schedulerName=""), 2)
    del new["spec"]["template"]["spec"]["containers"][0]["resources"]
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "1"}}]}
    ranged = {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata("cpu", work)}
    cluster.api.create(ranged | {"spec": limits})
    (file := tmp_path / "change.json").write_text(
        json.dumps({"kind": "List", "items": [settings(tree(capped(9))["data"]), new]})
    )
    changes = ask(cluster, "plan", "-f", file)["changes"]
    assert sorted((c["application"], c["effect"], *c["pods"].values()) for c in changes) == [
        ("new", "start", "n"),
        ("new", "wait", ""),
        ("y", "start", "n"),
    ]

    put_in_force(cluster, capped(9))
    assert wait_until_bound(cluster, "y", work) == "n"
    cluster.api.create(new)

    def fates():
        pods = cluster.api.list("Pod", work, labelSelector="job-name=new")
        said = ([c.get("reason") for c in p["status"].get("conditions", ())] for p in pods)
        return {p["spec"].get("nodeName") or str(s) for p, s in zip(pods, said, strict=True)}

    wait_for(lambda: fates() == {"n", "['Unschedulable']"}, "one pod to run and one to wait")


def test_a_tenant_gets_the_condition_in_the_contexts_namespace(cluster, namespace):
    work = namespace()
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    common = {"apiVersion": f"{RBAC}/v1", "metadata": metadata("reader", work)}
    cluster.api.create(common | {"kind": "Role", "rules": rules})
    binding = {"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "reader"}}
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "default", "namespace": work}]
    cluster.api.create(common | {"kind": "RoleBinding", **binding})
    config = cluster.kubeconfig_for(work, "default")
    cluster.kubectl(
        "--kubeconfig", config, "config", "set-context", "--current", "--namespace", work
    )
    cluster.api.create(pod("p", namespace=work))
    said = wait_until_it_says(cluster, "p", work, "Unschedulable")

    done = corral(cluster, "why", "p", "--kubeconfig", config)
    assert done.stdout.splitlines() == [f"{work}/p: Waiting (Unschedulable)", said["message"]]
    assert "may not list the whole cluster" in done.stderr
