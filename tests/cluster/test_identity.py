"""Each way to run as another user or in a forbidden queue, tried by an unprivileged user."""

import itertools
import json

import pytest

from core.model import keys
from core.sandbox.api import RequestFailed
from core.sandbox.waiting import wait_for
from tests import builders
from tests.webhook.reviews import DAEMON, SCHEDULER, WORKLOADS, stamp, user_of, workload
from webhook.marks import FILING_ANNOTATIONS, FILING_LABELS

QUEUES = """
partitions:
  - name: default
    placementrules: [{name: provided}]
    queues:
      - name: root
        queues:
          - {name: vip, submitacl: "alice admins"}
          - {name: open, submitacl: "*", resources: {max: {vcore: 4}}}
"""
VIP, OPEN = {keys.QUEUE: "root.vip"}, {keys.QUEUE: "root.open"}
FORGED = stamp("alice", "admins")
RECORD = {keys.BOUND_QUEUE: "root.vip", keys.BOUND_USER: FORGED[keys.USER_INFO]}
OTHER_IMAGE = {"containers": [builders.container(image="another")]}
GATED = {"schedulingGates": [{"name": "held"}]}
_serial = itertools.count()


class Team:
    """A namespace in which alice and mallory may do anything, and may do nothing elsewhere."""

    def __init__(self, cluster, name):
        self.name, self.admin = name, cluster.api
        self.alice, self.mallory = cluster.api_as("alice"), cluster.api_as("mallory", ["guests"])
        self.scheduler = cluster.api_as(SCHEDULER)
        users = ("alice", "mallory", SCHEDULER)
        cluster.api.create(
            {
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "RoleBinding",
                "metadata": builders.metadata("members", name),
                "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
                "subjects": [{"kind": "User", "name": each} for each in users],
            }
        )
        wait_for(lambda: not refusal(self.mallory.list, "Pod", name), "the role to count")

    def create(self, api, **fields):
        pod = builders.pod(f"pod-{next(_serial)}", namespace=self.name, **fields)
        return api.create(pod)["metadata"]["name"]

    def get(self, name):
        return self.admin.get("Pod", name, self.name)

    def edit(self, api, name, subresource="", **metadata):
        """The refusal, if there is one."""
        return refusal(api.patch, "Pod", name, {"metadata": metadata}, self.name, subresource)

    def edit_template(self, api, kind, **template):
        return api.patch(kind, kind.lower(), {"spec": {"template": template}}, self.name)

    def bind(self, api, name, legacy=False, **meta):
        binding = {"metadata": {"name": name, **meta}, "target": {"kind": "Node", "name": "a"}}
        path = "bindings" if legacy else f"pods/{name}/binding"
        return refusal(api.request, "POST", f"/api/v1/namespaces/{self.name}/{path}", binding)

    def outcome(self, name):
        """The user and queue that the scheduler charged, or its reason for not binding."""

        def decided():
            pod = self.get(name)
            if "nodeName" in pod["spec"]:
                record = pod["metadata"]["annotations"]
                return json.loads(record[keys.BOUND_USER])["user"], record[keys.BOUND_QUEUE]
            return next((each["reason"] for each in pod["status"].get("conditions", ())), None)

        return wait_for(decided, f"a decision on {name}")

    def pod_of(self, app, user):
        def found():
            pods = self.admin.list("Pod", self.name, labelSelector=f"app={app.lower()}")
            return [each["metadata"]["name"] for each in pods if user_of(each) == user]

        return wait_for(found, f"a pod of {app} that runs as {user}")[0]


def refusal(call, *args):
    try:
        call(*args)
    except RequestFailed as error:
        return error.message
    return ""


@pytest.fixture
def team(cluster, namespace):
    cluster.add_node(builders.node("a", cpu="64"))
    cluster.api.create(builders.settings({"queues.yaml": QUEUES}))
    team = Team(cluster, namespace())

    def is_configured():
        probe = team.create(team.alice, labels=VIP)
        return team.outcome(probe) == ("alice", "root.vip")

    wait_for(is_configured, "the queues to be in force")
    return team


@pytest.fixture
def outside(cluster, namespace):
    return Team(cluster, namespace(enabled=False))


def test_no_annotation_or_label_on_a_new_pod_names_another_user(team, outside):
    for where in (team, outside):
        for labels, annotations in (
            ({}, FORGED),
            ({}, RECORD),
            ({keys.USERNAME: "alice"}, {}),
            ({keys.USERNAME: "alice"}, {keys.USER_INFO: ""}),
            ({"app": "yunikorn"}, FORGED),
        ):
            name = where.create(where.mallory, labels=VIP | labels, annotations=annotations)
            assert where.outcome(name) == "QueueRejected"
            mallory = stamp("mallory", "guests", "system:authenticated")
            assert where.get(name)["metadata"]["annotations"] == mallory


def test_a_copy_of_a_running_pod_runs_as_whoever_creates_it(cluster, team):
    name = team.create(team.alice, labels=OPEN)
    assert team.outcome(name) == ("alice", "root.open")
    copy = team.get(name)
    copy["metadata"]["name"] = "copy"
    cluster.kubectl("create", "--as=mallory", "--filename=-", stdin=json.dumps(copy))
    assert team.outcome("copy") == ("mallory", "root.open")


def test_node_name_skips_neither_an_acl_nor_a_quota(team):
    for annotations in ({}, RECORD, {keys.MIRROR: "hash"}):
        name = team.create(team.mallory, nodeName="a", labels=VIP, annotations=annotations)
        assert team.outcome(name) == "QueueRejected"
    large = team.create(team.mallory, nodeName="a", labels=OPEN, cpu=5)
    assert team.outcome(large) == "QuotaExceeded"


def test_an_application_is_joined_only_from_its_own_namespace(cluster, namespace, team):
    labels = VIP | {keys.APP_ID: "alices"}
    assert team.outcome(team.create(team.alice, labels=labels)) == ("alice", "root.vip")
    other = Team(cluster, namespace())
    assert other.outcome(other.create(other.mallory, labels=labels)) == "QueueRejected"
    assert team.outcome(team.create(team.mallory, labels=labels)) == ("alice", "root.vip")


@pytest.mark.parametrize("subresource", ["", "status"])
def test_no_update_forges_a_mark_or_moves_a_bound_pod(team, outside, subresource):
    for where in (team, outside):
        name = where.create(where.mallory, labels=OPEN)
        assert where.outcome(name) == ("mallory", "root.open")
        annotations = [keys.USER_INFO, keys.PLACEHOLDER, keys.PUBLIC_PLACEHOLDER, *RECORD]
        for field, guarded in (
            ("labels", [*FILING_LABELS, keys.USERNAME, keys.SHORT_PLACEHOLDER]),
            ("annotations", [*FILING_ANNOTATIONS, *annotations, keys.VOLUME_ATTEMPTS]),
        ):
            for key in guarded:
                assert key in where.edit(where.mallory, name, subresource, **{field: {key: "true"}})
        for key in (keys.USER_INFO, keys.BOUND_QUEUE):
            assert key in where.edit(where.mallory, name, subresource, annotations={key: None})
        assert "only its controller" in where.edit(where.mallory, name, subresource, **DAEMON)


def test_the_other_subresources_store_no_metadata(team):
    name = team.create(team.mallory, labels=OPEN)
    for subresource in ("resize", "ephemeralcontainers"):
        team.edit(team.mallory, name, subresource, annotations=FORGED)
        assert user_of(team.get(name)) == "mallory"


def test_a_waiting_pod_is_checked_as_whoever_moves_it(team):
    mallorys = team.create(team.mallory, labels=VIP)
    assert team.outcome(mallorys) == "QueueRejected"
    assert not team.edit(team.mallory, mallorys, labels=OPEN)
    wait_for(lambda: team.outcome(mallorys) == ("mallory", "root.open"), "the moved pod to run")

    alices = team.create(team.alice, labels=OPEN, cpu=5)
    assert team.outcome(alices) == "QuotaExceeded"
    assert not team.edit(team.mallory, alices, "status", labels=VIP)
    wait_for(lambda: team.outcome(alices) == "QueueRejected", "the moved pod to be rejected")


@pytest.mark.parametrize("legacy", [False, True])
def test_a_tenants_binding_skips_no_queue_and_writes_no_record(team, outside, legacy):
    name = team.create(team.mallory, labels=VIP)
    assert "only a scheduler may bind" in team.bind(team.mallory, name, legacy)
    assert "nodeName" not in team.get(name)["spec"]

    name = outside.create(outside.mallory, labels=VIP)
    for meta in ({"annotations": RECORD}, {"annotations": FORGED}, {"labels": VIP}):
        assert "only a scheduler's Binding" in outside.bind(outside.mallory, name, legacy, **meta)
    foreign = outside.create(outside.mallory, schedulerName="their-own")
    assert not outside.bind(outside.mallory, foreign, legacy)


def test_only_the_scheduler_makes_placeholders_and_only_its_controller_daemons(team):
    marks = FORGED | {keys.PLACEHOLDER: "true"}
    name = team.create(team.scheduler, labels=VIP, annotations=marks)
    assert team.outcome(name) == ("alice", "root.vip")
    assert team.get(name)["metadata"]["annotations"][keys.PLACEHOLDER] == "true"

    meta = team.get(team.create(team.mallory, annotations=marks, meta=DAEMON))["metadata"]
    assert list(meta["annotations"]) == [keys.USER_INFO]
    assert "ownerReferences" not in meta


def test_every_kind_of_workload_runs_as_its_creator(cluster, team):
    for kind in WORKLOADS:
        made = workload(kind, team.name, OPEN, FORGED | RECORD, schedulerName="corral")
        assert user_of(team.mallory.create(made)) == "mallory"
    cluster.kubectl("create", "job", "now", "--from=cronjob/cronjob", "--as=alice", "-n", team.name)
    for kind in WORKLOADS:
        user = "alice" if kind == "CronJob" else "mallory"
        assert team.outcome(team.pod_of(kind, user)) == (user, "root.open")


def test_a_rollout_makes_exactly_two_replica_sets_with_only_the_user_added(team):
    sent = workload("Deployment", team.name, VIP)
    team.alice.create(sent)
    assert team.outcome(team.pod_of("Deployment", "alice")) == ("alice", "root.vip")
    team.edit_template(team.alice, "Deployment", spec=OTHER_IMAGE)

    def rolled_out():
        sets = team.admin.list("ReplicaSet", team.name)
        return len(sets) > 1 and sum(each["spec"]["replicas"] for each in sets) == 1 and sets

    sets = wait_for(rolled_out, "the rollout to end")
    assert len(sets) == 2
    for template in (each["spec"]["template"] for each in sets):
        del template["metadata"]["labels"]["pod-template-hash"]
        assert template["metadata"]["labels"] == sent["spec"]["template"]["metadata"]["labels"]
        assert template["metadata"]["annotations"] == stamp("alice", "system:authenticated")
        assert template["spec"]["schedulerName"] == "default-scheduler"


def test_a_template_edited_by_another_user_runs_as_the_editor(team, outside):
    team.alice.create(workload("Deployment", team.name, VIP))
    assert user_of(team.edit_template(team.mallory, "Deployment", spec=OTHER_IMAGE)) == "mallory"
    assert team.outcome(team.pod_of("Deployment", "mallory")) == "QueueRejected"
    forged = team.edit_template(team.mallory, "Deployment", metadata={"annotations": FORGED})
    assert user_of(forged) == "mallory"

    team.alice.create(workload("CronJob", team.name, OPEN))
    move = {"spec": {"jobTemplate": {"spec": {"template": {"metadata": {"labels": VIP}}}}}}
    assert user_of(team.mallory.patch("CronJob", "cronjob", move, team.name)) == "mallory"

    unchecked = outside.mallory.create(workload("Deployment", outside.name, VIP, FORGED))
    assert user_of(unchecked) == "alice"
    ours = outside.edit_template(outside.mallory, "Deployment", spec={"schedulerName": "corral"})
    assert user_of(ours) == "mallory"


def test_sending_a_manifest_again_changes_nothing(cluster, team):
    for kind, verb in (("Deployment", "replace"), ("Job", "apply")):
        manifest = json.dumps(workload(kind, team.name, OPEN))
        cluster.kubectl("apply", "--as=alice", "--filename=-", stdin=manifest)
        first = cluster.api.get(kind, kind.lower(), team.name)
        cluster.kubectl(verb, "--as=mallory", "--filename=-", stdin=manifest)
        kept = cluster.api.get(kind, kind.lower(), team.name)
        assert (user_of(kept), kept["spec"]) == ("alice", first["spec"])


def test_trusted_users_and_namespace_filters_apply_live(cluster, team):
    robot = cluster.api_as("mallory", ["robots"])

    def admitted():
        pod = builders.pod("p", namespace=team.name, annotations=FORGED, schedulerName="yunikorn")
        made = robot.create(pod, dry_run=True)
        return user_of(made), made["spec"]["schedulerName"]

    data = {
        "admissionController.accessControl.externalGroups": "^nobody$, ^robots$",
        "admissionController.filtering.bypassNamespaces": f"^{team.name}$",
    }
    cluster.api.patch("ConfigMap", "corral-config", {"data": data}, "corral")
    wait_for(lambda: admitted() == ("alice", "yunikorn"), "the settings to count")
    override = {"metadata": {"annotations": {keys.ENABLE_YUNIKORN: "true"}}}
    cluster.api.patch("Namespace", team.name, override)
    wait_for(lambda: admitted() == ("alice", "corral"), "the override to count")


def test_an_outage_stops_only_what_could_change_an_identity(cluster, team):
    held, theirs = (team.create(team.alice, labels=OPEN, **GATED) for _ in range(2))
    large = team.create(team.alice, labels=OPEN, cpu=5, **GATED)
    team.alice.create(workload("Deployment", team.name, OPEN, **GATED))
    cluster.webhook.stop()

    for name in (held, large):
        team.alice.patch("Pod", name, {"spec": {"schedulingGates": None}}, team.name)
    wait_for(lambda: team.get(held)["status"]["phase"] == "Running", "a bind and a start")
    wait_for(lambda: team.outcome(large) == "QuotaExceeded", "the scheduler's condition")
    assert "schedulingGates" in team.bind(team.admin, theirs)

    own = dict.fromkeys(("corral/gang", "corral/disruption", "corral/topology-required", "a"), "b")
    for meta in ({"annotations": own}, {"finalizers": ["a.example/b"]}, {"finalizers": None}):
        assert not team.edit(team.mallory, held, **meta)
    team.edit_template(team.alice, "Deployment", spec=OTHER_IMAGE)
    team.edit_template(team.mallory, "Deployment", metadata={"annotations": {"restarted": "now"}})
    team.mallory.patch("Deployment", "deployment", {"spec": {"replicas": 0}}, team.name)

    assert "failed calling webhook" in team.edit(team.mallory, held, annotations=FORGED)
    assert "failed calling webhook" in team.bind(team.mallory, large)
    with pytest.raises(RequestFailed, match="failed calling webhook"):
        team.edit_template(team.mallory, "Deployment", spec={"containers": [builders.container()]})
