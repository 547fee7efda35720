import json

import msgspec
import pytest

from core.kube.errors import Unreachable
from core.model import keys
from core.model.events import Deleted, Observed
from core.model.objects import ConfigMap, Namespace
from tests import builders
from tests.webhook.reviews import new_pod, patch_of, patched, review
from webhook.app import create_app
from webhook.caches import LiveSettings, Namespaces
from webhook.review import MAX_REVIEW_BYTES

OPTED_IN = {keys.ENABLED: "true"}


class Webhook:
    """The routes and caches, over an API server that holds only `stored`."""

    def __init__(self):
        self.stored = {}
        self.published = self.is_stuck = False
        self.namespaces = Namespaces(self)
        self.settings = LiveSettings(self, "corral")
        app = create_app(self.namespaces, self.settings, self, "corral")
        self.http = app.test_client()

    def request(self, method, path):
        try:
            return self.stored[path.removeprefix("/api/v1/namespaces/")]
        except KeyError:
            raise Unreachable("connection refused") from None

    def see_namespace(self, name, **meta):
        self.namespaces.apply(
            Observed(msgspec.convert(builders.namespace(name, **meta), Namespace))
        )

    def see_settings(self, data, change=Observed):
        self.settings.apply(change(msgspec.convert(builders.settings(data), ConfigMap)))

    def answer(self, namespace="team", path="/mutate", **request):
        reply = self.http.post(f"{path}?timeout=10s", json=review(new_pod(), namespace, **request))
        assert reply.json["response"]["uid"] == "call-1"
        return reply.json["response"]

    def admit(self, *args, **kwargs):
        return patched(new_pod(), self.answer(*args, **kwargs))


@pytest.fixture
def webhook():
    webhook = Webhook()
    webhook.settings.load()
    webhook.see_namespace("team", labels=OPTED_IN)
    return webhook


def test_a_nameless_pod_is_changed_by_the_namespace_of_the_request(webhook):
    webhook.stored["other"] = builders.namespace("other")
    assert webhook.admit("team")["metadata"]["labels"][keys.APP_ID] == "yunikorn-team-autogen"
    assert patch_of(webhook.answer("other")) == []


@pytest.mark.parametrize("cached", [True, False])
def test_a_namespace_that_has_just_opted_in_is_read_from_the_api_server(webhook, cached):
    if cached:
        webhook.see_namespace("new")
    pool = {keys.NODE_SELECTOR: "pool=a"}
    webhook.stored["new"] = builders.namespace("new", labels=OPTED_IN, annotations=pool)
    assert webhook.admit("new")["spec"]["nodeSelector"] == {"pool": "a"}


def test_a_pod_is_refused_if_its_namespace_cannot_be_read(webhook):
    response = webhook.answer("new")
    assert not response["allowed"]
    assert response["status"]["message"] == "cannot read namespace 'new': connection refused"


def test_the_path_says_whether_a_namespace_without_the_label_is_managed(webhook):
    webhook.see_namespace("plain")
    assert webhook.admit("plain", "/mutate/all")["spec"]["schedulerName"] == "corral"
    assert patch_of(webhook.answer("unknown", "/mutate/named")) == []


@pytest.mark.parametrize(
    "change",
    [
        {"operation": "UPDATE", "oldObject": new_pod()},
        {"operation": "DELETE"},
        {"kind": {"kind": "Service"}},
    ],
)
def test_only_the_creation_of_a_pod_changes_its_spec(webhook, change):
    assert patch_of(webhook.answer(**change)) == []


def test_bad_settings_leave_the_last_good_ones_in_force(webhook, caplog):
    webhook.see_settings({"service.schedulerNames": "good"})
    webhook.see_settings({"service.schedulerNames": "next", "admissionController.tolerations": "?"})
    assert webhook.admit()["spec"]["schedulerName"] == "good"
    assert "admissionController.tolerations in ConfigMap corral-config" in caplog.text

    webhook.see_settings({}, Deleted)
    assert webhook.admit()["spec"]["schedulerName"] == "good"


def test_a_start_on_bad_settings_keeps_their_good_values():
    webhook = Webhook()
    webhook.see_namespace("team", labels=OPTED_IN)
    webhook.see_settings({"service.schedulerNames": "?", "admissionController.nodeSelector": "a=b"})
    webhook.settings.load()
    assert webhook.admit()["spec"]["nodeSelector"] == {"a": "b"}


def test_it_is_alive_at_once_and_ready_only_when_synced_and_published():
    webhook = Webhook()
    assert webhook.http.get("/healthz").status_code == 200
    assert webhook.http.get("/readyz").text == "waiting for namespaces, settings, caBundle\n"
    webhook.settings.load()
    webhook.namespaces.watch.synced = True
    assert webhook.http.get("/readyz").status_code == 503
    webhook.published = True
    assert webhook.http.get("/readyz").status_code == 200


def test_it_is_not_alive_while_its_certificate_loop_is_stuck(webhook):
    webhook.is_stuck = True
    assert webhook.http.get("/healthz").status_code == 503


DEEP = json.dumps(review(new_pod(x="DEEP"))).replace('"DEEP"', "[" * 10**5 + "]" * 10**5)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("", 400, "truncated"),
        ("not json", 400, "malformed"),
        (b'{"apiVersion": "admission.k8s.io/v1", "request": {"uid": "\xff"}}', 400, "cannot read"),
        ('{"apiVersion": "admission.k8s.io/v1"}', 400, "`request`"),
        ('{"apiVersion": "admission.k8s.io/v1beta1"}', 400, "v1beta1"),
        (DEEP, 400, "nested too deeply"),
        (" " * (MAX_REVIEW_BYTES + 1), 413, "limit of 7 MiB"),
        (" " * (MAX_REVIEW_BYTES + 2**10), 413, "limit of 7 MiB"),
    ],
    ids=["empty", "text", "not UTF-8", "no request", "old version", "deep", "large", "larger"],
)
def test_a_bad_review_gets_one_line_naming_the_cause(webhook, caplog, body, status, cause):
    reply = webhook.http.post("/mutate", data=body, content_type="application/json")
    assert (reply.status_code, reply.mimetype) == (status, "text/plain")
    assert cause in reply.text
    assert len(reply.text.splitlines()) == 1
    assert caplog.text == ""


def test_another_content_type_or_method_is_refused(webhook):
    assert webhook.http.post("/mutate", data="{}", content_type="text/html").status_code == 415
    assert webhook.http.get("/mutate").status_code == 405
