"""Exec plugins, and what a kubeconfig may impersonate."""

import json
import os
import pty
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from core.kube import credentials as module
from core.kube.credentials import Credentials
from core.kube.errors import ApiError, BadCredentials
from core.sandbox.waiting import wait_for
from tests.kube.stand_in import kubeconfig, serving
from tests.kube.test_transports import both, echo_token, patient  # noqa: F401 (a fixture)

NOWHERE = "http://127.0.0.1:1"
VERSION = "client.authentication.k8s.io/v1"


class Plugin:
    """It counts its runs, hangs while a file is there, and prints another."""

    def __init__(self, folder):
        self.folder, self.hang = folder, folder / "hang"
        self.gives("old")

    def gives(self, token, minutes=None):
        status = {"token": token}
        if minutes:
            expiry = datetime.now(UTC) + timedelta(minutes=minutes)
            status["expirationTimestamp"] = expiry.isoformat()
        reply = {"apiVersion": VERSION, "kind": "ExecCredential", "status": status}
        (self.folder / "reply").write_text(json.dumps(reply))

    def kubeconfig(self, server=NOWHERE, last="cat reply"):
        script = f"echo >> runs; while [ -e hang ]; do sleep 0.05; done; {last}"
        command = {"apiVersion": VERSION, "command": "sh", "args": ["-c", script]}
        return kubeconfig(self.folder, server, exec=command)

    @property
    def runs(self):
        return len((self.folder / "runs").read_text())


@pytest.fixture
def plugin(tmp_path):
    yield (made := Plugin(tmp_path))
    made.hang.unlink(missing_ok=True)


def token_of(credentials):
    return dict(credentials.headers)["Authorization"].split()[1]


@pytest.mark.parametrize(("minutes", "runs"), [(None, 1), (15, 1), (1, 3)])
def test_a_plugin_runs_again_only_when_its_token_is_about_to_expire(plugin, minutes, runs):
    plugin.gives("old", minutes)
    credentials = Credentials(plugin.kubeconfig())
    credentials.refresh()
    credentials.refresh()
    assert (plugin.runs, token_of(credentials)) == (runs, "old")


def test_a_plugin_runs_again_once_its_entry_changes(plugin):
    credentials = Credentials(plugin.kubeconfig())
    plugin.kubeconfig(last="sed s/old/new/ reply")
    credentials.refresh()
    assert token_of(credentials) == "new"


@both
def test_a_plugin_runs_again_after_a_401(get, plugin):
    plugin.gives("expired", 15)
    with serving(echo_token) as url:
        credentials = Credentials(plugin.kubeconfig(url))
        with pytest.raises(ApiError, match="401"):
            get(credentials)
        plugin.gives("new", 15)
        assert get(credentials) == "new"


def test_a_failing_plugin_is_an_error_at_first_and_later_costs_no_token(plugin):
    credentials = Credentials(path := plugin.kubeconfig())
    (plugin.folder / "reply").unlink()
    credentials.refresh(was_rejected=True)
    assert (plugin.runs, token_of(credentials)) == (2, "old")
    with pytest.raises(BadCredentials, match="the exec plugin 'sh' failed"):
        Credentials(path)


@both
def test_calls_go_on_with_the_old_token_while_the_plugin_hangs(get, plugin, monkeypatch):
    plugin.gives("old", 1)
    with serving(echo_token) as url:
        credentials = Credentials(plugin.kubeconfig(url))
        monkeypatch.setattr(module, "_REFRESH_SECONDS", 0.01)
        monkeypatch.setattr(Credentials, "is_stale", True)
        plugin.hang.touch()
        assert [get(credentials) for _ in range(3)] == ["old"] * 3
        wait_for(lambda: plugin.runs == 2, "one more run")
        plugin.gives("new", 15)
        plugin.hang.unlink()
        wait_for(lambda: get(credentials) == "new", "the new token")
    assert plugin.runs == 2


def test_a_plugin_that_hangs_for_long_is_run_anew(plugin, monkeypatch):
    credentials = Credentials(plugin.kubeconfig())
    monkeypatch.setattr(module, "_REJECTED_SECONDS", 0)
    monkeypatch.setattr(module, "_patience_seconds", lambda: 0)
    plugin.hang.touch()
    for _ in range(2):
        credentials.refresh(was_rejected=True)
    wait_for(lambda: plugin.runs == 3, "another run")


def loading(path, **streams):
    """A process with next to no patience unless it has a terminal, which prints its headers."""
    code = (
        "import sys; from core.kube import credentials as c;"
        "c._QUIET_SECONDS, c._PATIENCE_SECONDS = 0.5, 0.6;"
        "print(c.Credentials(sys.argv[1]).headers, file=sys.stderr)"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code, path], stderr=subprocess.PIPE, text=True, **streams
    )


def test_a_command_names_the_plugin_that_hangs_and_ends(plugin):
    plugin.hang.touch()
    with loading(plugin.kubeconfig(), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as child:
        said = child.communicate(timeout=60)[1]
    assert "the exec plugin 'sh' gave no credentials in" in said


def test_a_login_at_a_terminal_may_take_its_time(plugin):
    keyboard, terminal = pty.openpty()
    path = plugin.kubeconfig(last='read word; sed "s/old/$word/" reply')
    with loading(path, stdin=terminal, stdout=terminal) as child:
        assert "still waiting for credentials" in child.stderr.readline()
        time.sleep(0.2)
        os.write(keyboard, b"typed\n")
        assert "Bearer typed" in child.communicate(timeout=60)[1]
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"as-groups": ["dev"]}, "which need as"),
        ({"as": "ann", "as-groups": "dev"}, "Expected `array.*as-groups"),
        ({"as": "ann\r\nImpersonate-Group: system:masters"}, "not printable"),
        ({"as": " "}, "blank"),
    ],
)
def test_impersonation_that_cannot_be_honoured_is_refused(tmp_path, fields, cause):
    with pytest.raises(BadCredentials, match=cause):
        Credentials(kubeconfig(tmp_path, NOWHERE, token="secret", **fields))
