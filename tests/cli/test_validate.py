import base64
import gzip
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from core.cli.main import app
from core.config.documents import MAX_CHARACTERS
from tests.builders import namespace, settings

BAD = "partitions: [queues: [{name: a, resources: {max: {vcore: lots, cpu: 1}}}]]"
ZIPPED = base64.encodebytes(gzip.compress(BAD.encode())).decode()
PROJECT = Path(__file__).parents[2]


def validate(*documents):
    given = documents[0] if isinstance(documents[0], str | bytes) else yaml.dump_all(documents)
    return CliRunner().invoke(app, ["validate", "-"], input=given)


@pytest.mark.parametrize(
    ("documents", "place"),
    [
        ([BAD], ""),
        ([{"queues.yaml": BAD}], "queues.yaml: "),
        (
            [namespace("a"), settings({"queues.yaml": BAD})],
            "queues.yaml in ConfigMap corral-config: ",
        ),
        (
            [
                {
                    "kind": "List",
                    "items": [settings({}) | {"binaryData": {"queues.yaml.gz": ZIPPED}}],
                }
            ],
            "queues.yaml.gz in ConfigMap corral-config: ",
        ),
        (
            [settings({"service.policyGroup": "b"}), settings({"b.yaml": BAD}, "yunikorn-configs")],
            "b.yaml in ConfigMap yunikorn-configs: ",
        ),
        (
            [{"yunikornDefaults": {"queues.yaml": BAD}, "configuration": "["}],
            "queues.yaml in yunikornDefaults: ",
        ),
        ([{"configuration": BAD}], "configuration: "),
    ],
    ids=["file", "data", "manifests", "gzipped", "policy group", "values", "old values"],
)
def test_errors_and_differences_are_listed_wherever_the_queue_file_is(documents, place):
    done = validate(*documents)
    error, difference, verdict = done.output.splitlines()
    assert error.startswith(f"error: {place}queue root.a: resources: max: vcore: 'lots' is not")
    assert difference.startswith(f"differs: {place}queue root.a: resources: max: cpu means vcore")
    assert (verdict, done.exit_code) == ("Not valid: 1 error.", 1)


def test_each_key_is_honoured_or_reported():
    data = {"service.volumeBindTimeout": "1m", "kubernetes.qps": 5, "queue.yaml": "", "\x1b": ""}
    done = validate({"yunikornDefaults": data, "web": {"image": "x"}})
    assert done.exit_code == 0
    assert [
        line.partition(" in ")[0].partition(": these")[0] for line in done.output.splitlines()
    ] == [
        r"warning: \x1b",
        "no effect: kubernetes.qps",
        "warning: queue.yaml",
        "no effect: web",
        "Valid.",
    ]
    assert "did you mean 'queues.yaml'?" in done.output


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (settings({"queues.yaml": ""}, "yunikorn-config"), "reads no ConfigMap of this name"),
        (settings({"queues.yaml": {"partitions": []}}), "expected a single value"),
        (settings({}) | {"binaryData": {"queues.yaml.gz": "?"}}, "not base64"),
        (settings({}) | {"binaryData": {"queues.yaml": "//4="}}, "not gzipped UTF-8"),
        ("a:\n# \xe9".encode("latin-1"), "line 2 is not UTF-8"),
        (bytes(MAX_CHARACTERS + 1), "larger than the limit"),
    ],
    ids=["name", "not text", "base64", "binary", "encoding", "size"],
)
def test_a_file_that_would_not_be_read_fails(given, cause):
    done = validate(given)
    assert done.exit_code == 1
    assert cause in f"{done.output}{done.exception}"


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_a_wrong_path_has_another_status_than_bad_settings(tmp_path, name):
    assert CliRunner().invoke(app, ["validate", str(tmp_path / name)]).exit_code == 2


def test_the_example_is_valid():
    assert validate((PROJECT / "manifests/examples/queues.yaml").read_text()).output == "Valid.\n"
