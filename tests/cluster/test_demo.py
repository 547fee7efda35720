"""The demo and the sandbox command, as a user runs them: installed, and outside the checkout."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest
from rich.console import Console

from core.sandbox import demo
from core.sandbox.errors import SandboxError
from core.sandbox.waiting import wait_for
from tests import builders

ROOT = Path(__file__).parents[2]
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}


def run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, env=ENV, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, uncommitted changes included."""
    copy = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgSign=false"]
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", *settings, "commit", "--no-verify", "--message=Test", cwd=copy)
    return copy


def install(source, home):
    """Installs Corral alone in a new environment that borrows our dependencies. Returns its bin.

    A folder named in a .pth file has its own .pth files ignored, so the editable install of the
    checkout stays out of reach.
    """
    venv.create(home, symlinks=True)
    [site] = home.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = home / "bin/python"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *offline, source, cwd=home)
    where = "import core, webhook, manifests as m; print(*core.__path__, *webhook.__path__, "
    where += "*m.__path__, sep='\\n')"
    found = run(python, "-c", where, cwd=home).splitlines()
    assert [Path(folder).parent for folder in found] == [site] * 3
    return home / "bin"


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.suffix != ".pyc"} - {
        Path("__pycache__")
    }


def test_demo_works_installed_from_a_wheel(repository, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, cwd=repository)
    [wheel] = tmp_path.glob("*.whl")
    commands = install(wheel, tmp_path / "env")
    [shipped] = tmp_path.glob("env/lib/python*/site-packages/manifests")
    assert files_under(shipped) == files_under(repository / "manifests")

    shown = run(commands / "corral", "sandbox", "--demo", "--exit", cwd=tmp_path)
    for fact in ("pool=batch", "root.analytics", "degraded", "disk-pressure", "Unschedulable"):
        assert fact in shown


def test_sandbox_and_both_servers_work_installed_from_a_git_url(repository, tmp_path):
    commands = install(f"git+{repository.as_uri()}", tmp_path / "env")
    run(commands / "corral", "sandbox", "--exit", cwd=tmp_path)
    assert "nodes" in run(commands / "kubectl-corral", "--help", cwd=tmp_path)
    assert "--listen" in run(commands / "corral-webhook", "serve", "--help", cwd=tmp_path)


def test_ctrl_c_on_the_demo_leaves_no_process_behind(tmp_path):
    output = tmp_path / "output"
    argv = [Path(sysconfig.get_path("scripts")) / "corral", "sandbox", "--demo"]
    with output.open("w") as sink:
        command = psutil.Popen(argv, stdout=sink, stderr=sink, start_new_session=True)
    try:
        wait_for(
            lambda: command.poll() is not None or "Ctrl-C" in output.read_text(),
            "the demo to finish",
            timeout=180,
        )
        assert command.poll() is None, output.read_text()
        children = command.children(recursive=True)
        assert "etcd" in {child.name() for child in children}
        os.killpg(command.pid, signal.SIGINT)
        command.wait(60)
        wait_for(lambda: not any(map(is_alive, children)), "every child to end")
    finally:
        if command.poll() is None:
            command.kill()
    assert "Traceback" not in output.read_text()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_demo_fails_when_a_pod_lands_where_it_should_not(cluster):
    cluster.add_node(builders.node("surprise", cpu="64", labels={"pool": "batch"}))
    with pytest.raises(SandboxError, match=r"the demo went wrong: .* surprise"):
        demo.run_demo(cluster, Console(quiet=True))
