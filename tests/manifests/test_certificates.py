import pytest
import yaml

from core.model.hooks import EXTERNAL_SECRET
from tests.manifests.chart import CHART, HelmError, helm


def rendered(*values):
    flags = [f"--set=certificates.{each}" for each in values]
    documents = yaml.safe_load_all(helm("template", "corral", CHART, "--namespace=batch", *flags))
    return {
        each["kind"]: each
        for each in documents
        if each and each["metadata"]["name"] in ("corral", "corral-webhook")
    }


def test_cert_manager_fills_a_secret_that_the_webhook_may_only_read():
    objects = rendered("certManager=true")
    spec = objects["Certificate"]["spec"]
    assert spec["dnsNames"] == ["corral-webhook.batch.svc"]
    assert spec["issuerRef"] == {"name": objects["Issuer"]["metadata"]["name"]}
    annotations = objects["MutatingWebhookConfiguration"]["metadata"]["annotations"]
    assert annotations[EXTERNAL_SECRET] == spec["secretName"]
    [rule] = [each for each in objects["Role"]["rules"] if "secrets" in each["resources"]]
    assert rule["resourceNames"] == [spec["secretName"]]
    assert rule["verbs"] == ["get", "list", "watch"]


def test_an_operators_issuer_replaces_the_self_signed_one():
    issuer = ("issuerRef.name=company", "issuerRef.kind=ClusterIssuer")
    objects = rendered("certManager=true", *issuer)
    assert "Issuer" not in objects
    assert objects["Certificate"]["spec"]["issuerRef"]["kind"] == "ClusterIssuer"
    with pytest.raises(HelmError, match=r"needs certificates\.certManager"):
        rendered(*issuer)
