import json
import socket
import subprocess
import sys

import pytest

from core.sandbox.processes import free_port

COMMAND = (sys.executable, "-c", "from webhook.cli import main; main()")


@pytest.fixture
def closed_port():
    """Ours, and refusing connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_the_short_flag_gives_help_as_it_does_for_corral():
    assert b"--listen" in subprocess.check_output([*COMMAND, "serve", "-h"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "cannot reach the API server"),
        ("--kubeconfig missing", "no such file"),
        ("--listen nonsense", "'nonsense' is not an address"),
        ("--listen 127.0.0.1:{closed_port}", "cannot listen on"),
        ("--system-namespace A/b", "'A/b' is not a namespace name"),
        ("--workers 0", "--workers"),
    ],
)
def test_a_start_that_cannot_work_ends_with_its_cause(tmp_path, closed_port, flags, cause):
    kubeconfig = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{closed_port}"}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    command = [
        *COMMAND,
        "serve",
        "--kubeconfig",
        "kubeconfig",
        "--listen",
        f"127.0.0.1:{free_port()}",
    ]
    command += flags.format(closed_port=closed_port).split()
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
