import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from core.sandbox.errors import SandboxError
from core.sandbox.processes import LOOPBACK, Process, free_port
from core.sandbox.waiting import wait_for

# A child with a child of its own, as gunicorn has workers.
FAMILY = ["sh", "-c", "sleep 600 & echo $!; wait"]
OWNER = f"""
import os, time
from core.sandbox.processes import Process, private_folder
with private_folder() as folder:
    child = Process("family", {FAMILY}, folder / "log", dict(os.environ))
    child.wait_until(child.log.read_text)
    print(folder, child.pid, child.log.read_text(), flush=True)
    time.sleep(600)
"""


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("fatal", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_children_and_files_go_when_their_owner_dies(fatal):
    with subprocess.Popen(
        [sys.executable, "-c", OWNER], stdout=subprocess.PIPE, text=True
    ) as owner:
        folder, *pids = owner.stdout.readline().split()
        mode = Path(folder).stat().st_mode & 0o777
        alive = [not is_gone(pid) for pid in pids]
        owner.send_signal(fatal)
    assert (mode, alive) == (0o700, [True, True])
    wait_for(lambda: all(map(is_gone, pids)), "the children to die")
    wait_for(lambda: not Path(folder).exists(), "the folder to go")


@pytest.mark.parametrize("end", [Process.stop, Process.kill])
def test_ending_a_process_ends_its_children_and_may_be_repeated(tmp_path, end):
    process = Process("family", FAMILY, tmp_path / "log", dict(os.environ))
    grandchild = wait_for(process.log.read_text, "the grandchild")
    end(process)
    end(process)
    assert not process.running
    wait_for(lambda: is_gone(grandchild), "the grandchild to die")


def test_death_at_start_up_is_reported_with_the_end_of_the_log(tmp_path):
    argv = ["sh", "-c", "seq 1000; echo no such flag >&2; exit 3"]
    process = Process("server", argv, tmp_path / "log", dict(os.environ))
    with pytest.raises(
        SandboxError, match=r"(?s)server exited with status 3.*no such flag"
    ) as seen:
        process.wait_until(lambda: False)
    process.kill()
    assert len(str(seen.value).splitlines()) < 30


def test_free_ports_differ_and_can_be_listened_on():
    ports = {free_port() for _ in range(200)}
    assert len(ports) == 200
    socket.create_server((LOOPBACK, ports.pop())).close()


def test_waiting_in_vain_says_what_for():
    with pytest.raises(SandboxError, match="waiting for rain"):
        wait_for(lambda: None, "rain", timeout=0)
