"""The questions as a user puts them, about a file."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml
from typer.testing import CliRunner

from core.cli.main import app
from core.model.errors import InvalidInput
from core.sandbox.processes import free_port
from tests.builders import namespace, node, pod, taint
from tests.kube.stand_in import kubeconfig, listing, serving
from tests.queues.trees import member, members, tree
from tests.simulate.asking import job, owned_by


def capped(cores):
    return tree(f"name: a, resources: {{max: {{vcore: {cores}}}}}")


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (path := tmp_path / name).write_text(content)
        return str(path)

    return save


@pytest.fixture
def dump(saved):
    items = [capped(1), namespace("default"), node("n", taints=[taint("\x1b", "PreferNoSchedule")])]
    items += members("train", 2, "a", meta=owned_by("Job", "train"))
    items[-2]["spec"]["nodeName"] = "n"
    items += [member("train-1", "\x1b[2J", namespace="other", user="\x1b[2J")]
    return saved("cluster.json", json.dumps({"kind": "List", "items": items}))


def corral(*args):
    done = CliRunner().invoke(app, args, catch_exceptions=False, color=True)
    assert done.exit_code == 0, done.output
    assert "\x1b[2J" not in done.output
    return " ".join(re.sub(r"\x1b\[\d+m", "", done.stdout).split())


def data(*args):
    as_json, as_yaml = (CliRunner().invoke(app, [*args, "-o", form]) for form in ("json", "yaml"))
    assert json.loads(as_json.stdout) == yaml.safe_load(as_yaml.stdout)
    return json.loads(as_json.stdout)


@pytest.mark.parametrize("subject", ["train-1", "pods/train-1", "job.batch/train", "app/train"])
def test_why_explains_the_pod_that_waits(dump, subject):
    said = corral("why", subject, "-n", "default", "--from", dump)
    assert said.startswith("default/train-1: Waiting (QuotaExceeded) Queue root.a uses 1 of")
    assert "Raise the max cpu of queue root.a from 1 to 2." in said


def test_why_takes_kubectls_short_names(saved):
    items = [node("n"), member("db-0", meta=owned_by("StatefulSet", "db", "apps/v1"))]
    dump = saved("cluster.json", json.dumps({"kind": "List", "items": items}))
    assert data("why", "sts/db", "--from", dump)["pod"] == "default/db-0"


@pytest.mark.parametrize(
    ("subject", "name"),
    [
        ("cronjob/nightly", "nightly-1-x"),
        ("cj nightly", "nightly-1-x"),
        ("deploy/web", "web-7f-x"),
        ("sparkapplications.sparkoperator.k8s.io/pi", "executor"),
        ("driver", "driver"),
    ],
)
def test_why_follows_owners_all_the_way_up(saved, subject, name):
    run = job("nightly-1", member("x"))
    run["metadata"] |= owned_by("CronJob", "nightly") | {"uid": "nightly-1"}
    items = [node("n"), run, member("nightly-1-x", meta=owned_by("Job", "nightly-1"))]
    items += [
        pod("web-7f-x", labels={"pod-template-hash": "7f"}, meta=owned_by("ReplicaSet", "web-7f")),
        pod("driver", nodeName="n", meta=owned_by("SparkApplication", "pi") | {"uid": "driver"}),
        pod("executor", meta=owned_by("Pod", "driver")),
        pod("own-owner", meta=owned_by("Pod", "circle") | {"uid": "circle"}),
    ]
    dump = saved("cluster.json", json.dumps({"kind": "List", "items": items}))
    assert data("why", *subject.split(), "--from", dump)["pod"] == f"default/{name}"


@pytest.mark.parametrize(("on", "fault"), [("lost", "gone"), ("down", "unavailable")])
def test_why_picks_the_running_pod_whose_node_has_failed(saved, on, fault):
    items = [node("n"), node("down", taints=[taint("node.kubernetes.io/unreachable")])]
    items += [pod(f"p-{i}", nodeName=n, meta=owned_by("Job", "j")) for i, n in enumerate(("n", on))]
    dump = saved("cluster.json", json.dumps({"kind": "List", "items": items}))
    answer = data("why", "job/j", "--from", dump)
    assert (answer["pod"], answer["outlook"].split(".")[0]) == (
        "default/p-1",
        f"Its node is {fault}",
    )


def test_why_speaks_of_no_quota_for_another_schedulers_pod_on_a_lost_node(saved):
    items = [node("n"), pod("p", nodeName="lost", schedulerName="default-scheduler")]
    dump = saved("cluster.json", json.dumps({"kind": "List", "items": items}))
    assert data("why", "p", "--from", dump)["outlook"] == "Its node is gone."


def test_why_does_not_take_one_missing_uid_for_another(saved):
    run, owned = job("nightly-1", member("x")), owned_by("Job", "other")
    run["metadata"] |= owned_by("CronJob", "nightly")
    del owned["ownerReferences"][0]["uid"]
    items = [namespace("default"), node("n"), member("other-x", meta=owned), run]
    dump = saved("cluster.json", json.dumps({"kind": "List", "items": items}))
    with pytest.raises(InvalidInput, match="no pod of cronjob 'nightly'"):
        corral("why", "cronjob/nightly", "--from", dump)


def test_why_as_data(dump):
    answer = data("why", "job/train", "--from", dump)
    assert (answer["pods"], answer["line"]) == ({"waiting": 1, "running": 1}, {"place": 1, "of": 1})
    assert data("why", "train-0", "--from", dump)["preemption"]["possible"] is False
    assert "QueueRejected" in corral("why", "train-1", "-n", "other", "--from", dump)


def test_a_cluster_that_hides_or_lacks_the_optional_kinds_is_asked_without_them(tmp_path):
    held = {"nodes": [node("n")], "namespaces": [namespace("default")]}
    held["pods"] = [member("p", meta={"uid": "p"})]

    def respond(request):
        path = request.path.partition("?")[0]
        if path.endswith(("limitranges", "devicetaintrules")):
            return 403, {"message": "forbidden"}
        if "resource.k8s.io" in path or path.endswith("podgroups"):
            return 404, b"404 page not found"
        return 200, listing(*held.get(path.rpartition("/")[2], ()))

    with serving(respond) as url:
        config = str(kubeconfig(tmp_path, url))
        assert "It gets node n" in corral("why", "p", "--kubeconfig", config)
        assert "p wait" in corral("plan", "--drain", "n", "--kubeconfig", config)


def test_apps(dump):
    assert "train Running default root.a ann cpu=1,pods=1 cpu=1,pods=1" in corral(
        "apps", "--from", dump
    )
    assert [each["state"] for each in data("apps", "-n", "other", "--from", dump)] == ["Rejected"]


def test_plan(dump, saved):
    work = saved("job.yaml", yaml.safe_dump(job("new", member("new", "a"))))
    quota = saved("queues.yaml", capped(2)["data"]["queues.yaml"])
    assert "train start default root.a 1 On n." in corral("plan", "-f", quota, "--from", dump)
    (change,) = data("plan", "-f", work, "--as", "bob", "--from", dump)["changes"]
    assert (change["effect"], change["pods"]) == ("wait", {"new-0": ""})


def test_plan_tells_apart_the_jobs_of_one_generated_application(saved):
    dump = saved(
        "cluster.json", json.dumps({"kind": "List", "items": [node("n"), namespace("default")]})
    )
    jobs = [job("small", pod("p", cpu=1)), job("large", pod("p", cpu=9))]
    done = CliRunner().invoke(
        app, ["plan", "-f", saved("jobs.yaml", yaml.safe_dump_all(jobs)), "--from", dump]
    )
    rows = [line.split()[:2] for line in done.stdout.splitlines()[1:]]
    assert rows == [["job/large", "wait"], ["job/small", "start"]]
    assert "--add-nodes" in done.stderr


def test_plan_warns_of_settings_that_would_not_be_read(dump, saved):
    settings = capped(2)
    settings["metadata"]["namespace"] = "yunikorn"
    settings["data"] = {"new.yaml": settings["data"]["queues.yaml"]}
    elsewhere, key = data("plan", "-f", saved("s", json.dumps(settings)), "--from", dump)["notes"]
    assert elsewhere.endswith("counts only once it is in namespace corral")
    assert key == "new.yaml in ConfigMap yunikorn-configs: this key is not read"


def test_a_misspelled_or_missing_kind_is_named(dump, saved):
    typo = saved("typo", json.dumps({"kind": "List", "items": [node("a"), {"kind": "Noed"}]}))
    assert "not read: 'Noed'" in CliRunner().invoke(app, ["nodes", "--from", typo]).stderr
    with pytest.raises(InvalidInput, match="each with an apiVersion and a kind"):
        corral("plan", "-f", saved("job", "apiVersion: batch/v1\nspec: {}"), "--from", dump)


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_a_snapshot_answers_as_its_source_does(dump, saved, form):
    corral("snapshot", path := saved("snapshot", ""), "-o", form, "--from", dump)
    for question in (["nodes"], ["queues"], ["apps"], ["why", "job/train"]):
        assert data(*question, "--from", path) == data(*question, "--from", dump)


def test_simulate_compares_settings(dump, saved):
    trace = saved("trace.csv", "arrival,duration,cpu,queue,pods\n0,1h,1,a,2\n")
    args = ("simulate", trace, "-f", saved("more", json.dumps(capped(2))), "--from", dump)
    assert "root.a current 2 2 0 30m 0s 1h 1h 25.0%" in (said := corral(*args))
    assert f"cpu |{'▄' * 60}| up to 50%" in said
    assert [run["seconds"] for run in data(*args)] == [7200, 3600]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("why absent", "no pod 'absent' waits or runs"),
        ("why train -n default", "did you mean app/train -n default, or job/train -n default"),
        ("why job/train -n other", "did you mean app/train -n other, or .*job/train -n default"),
        ("why job/absent", "`kubectl describe` on it says why none was made"),
        ("why train-1", r"several namespaces \(default, other\); add -n"),
        ("plan", "name a change"),
        ("plan --add-nodes 1", "go together"),
        ("plan --drain m", "there is no node 'm'"),
        ("plan -f absent.yaml", "absent.yaml: No such file"),
        ("snapshot absent/file", "cannot write absent/file"),
    ],
)
def test_a_wrong_question_is_refused_with_its_cause(dump, args, cause):
    with pytest.raises(InvalidInput, match=cause):
        corral(*args.split(), "--from", dump)


def test_names_complete_in_the_shell_and_under_kubectl(dump, tmp_path):
    def complete(*words):
        code = "from core.cli.main import complete_for_kubectl as main; main()"
        env = os.environ | {"KUBECONFIG": str(config)}
        done = subprocess.run(
            [sys.executable, "-c", code, *words], env=env, capture_output=True, check=True
        )
        assert not done.stderr
        return done.stdout.decode().split()

    config = kubeconfig(tmp_path, f"http://127.0.0.1:{free_port()}")
    assert complete("wh") == ["why", ":0"]
    assert complete("why", "--from", dump, "job/") == ["job/train", ":0"]
    assert complete("plan", "--from", dump, "--drain", "") == ["n", ":0"]
    assert len(complete("apps", "--context", "")) == 2
    assert complete("why", "") == [":0"]
