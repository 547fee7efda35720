"""A kubeconfig's `as` fields make Corral the same user as they make kubectl."""

import asyncio
import json

import yaml

from core.kube.blocking import BlockingClient
from core.kube.calls import Request
from core.kube.credentials import Credentials
from core.kube.transport import Transport

VERSION = "authentication.k8s.io/v1"
REVIEW = json.dumps({"apiVersion": VERSION, "kind": "SelfSubjectReview"}).encode()


def test_both_transports_impersonate_as_kubectl_does(cluster, tmp_path):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["users"][0]["user"] |= {
        "as": "zoë",
        "as-uid": "1234",
        "as-groups": ["dev, ops", "研究"],
        "as-user-extra": {"example.com/Project 100%": ["a", "b"]},
    }
    (path := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    credentials = Credentials(path)
    request = Request("POST", f"/apis/{VERSION}/selfsubjectreviews", 30, REVIEW)

    async def send():
        async with Transport(credentials) as transport:
            return await transport.send(request)

    replies = (
        cluster.kubectl("auth", "whoami", "--output=json", f"--kubeconfig={path}"),
        BlockingClient(credentials).send(request),
        asyncio.run(send()),
    )
    expected = {
        "username": "zoë",
        "uid": "1234",
        "groups": ["dev, ops", "研究", "system:authenticated"],
        "extra": {"example.com/project 100%": ["a", "b"]},
    }
    assert [json.loads(each)["status"]["userInfo"] for each in replies] == [expected] * 3
