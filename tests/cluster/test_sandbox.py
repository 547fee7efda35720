"""The sandbox itself: its control plane, its kubelets and its command."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from core.sandbox.api import RequestFailed
from core.sandbox.errors import SandboxError
from core.sandbox.sandbox import Sandbox
from core.sandbox.waiting import wait_for
from tests.builders import container, node, pod, taint


@pytest.fixture(scope="module")
def box():
    """Not the shared cluster, since these tests have pods refused and restart the control plane."""
    with Sandbox(controllers=False) as box:
        box.start_kubelets()
        yield box


def reaches(box, name, phase):
    def check():
        status = box.api.get("Pod", name, "default")["status"]
        return status["phase"] == phase and status

    return wait_for(check, f"{name} to be {phase}")


def test_kubelets_run_end_refuse_and_remove_pods(box):
    box.add_node(node("a", cpu=2))
    nap = [container(command=["sleep", "0.1"])]
    box.api.create(pod("big", nodeName="a", cpu=2))
    box.api.create(pod("extra", nodeName="a", cpu=1))
    box.api.create(pod("nap", nodeName="a", containers=nap, restartPolicy="Never"))
    box.api.create(pod("late", nodeName="a", activeDeadlineSeconds=1))

    conditions = reaches(box, "big", "Running")["conditions"]
    assert {each["type"]: each["status"] for each in conditions}["Ready"] == "True"
    assert reaches(box, "extra", "Failed")["reason"] == "OutOfcpu"
    assert "refused default/extra on a: OutOfcpu" in box.kubelets.log.read_text()
    assert reaches(box, "late", "Failed")["reason"] == "DeadlineExceeded"
    reaches(box, "nap", "Succeeded")
    box.api.delete("Pod", "big", "default", grace=1)
    wait_for(lambda: not box.api.list("Pod", fieldSelector="metadata.name=big"), "big to go")


def test_pod_bound_right_after_its_room_appears_is_not_refused(box):
    for number in range(20):
        name = f"quick-{number}"
        box.add_node(node(name, pods=1))
        box.api.create(pod(f"{name}-old", nodeName=name))
        box.api.delete("Pod", f"{name}-old", "default", grace=0)
        box.api.create(pod(name, nodeName=name))
    for number in range(20):
        reaches(box, f"quick-{number}", "Running")
    assert "quick" not in box.kubelets.log.read_text()


def test_node_has_only_its_own_taints_and_conditions_to_match(box):
    pressure = taint("node.kubernetes.io/disk-pressure")
    stored = box.add_node(node("full", taints=[pressure]))
    assert [each["key"] for each in stored["spec"]["taints"]] == [pressure["key"]]
    true = {each["type"] for each in stored["status"]["conditions"] if each["status"] == "True"}
    assert true == {"Ready", "DiskPressure"}


def test_users_and_service_accounts_have_only_the_rights_given_them(box):
    with pytest.raises(RequestFailed, match="alice") as refused:
        box.api_as("alice", ["dev", "ml"]).list("Pod")
    assert refused.value.status == 403
    with pytest.raises(SandboxError, match="system:serviceaccount:default:default"):
        box.kubectl("get", "nodes", "--kubeconfig", box.kubeconfig_for("default", "default"))


def test_only_the_api_server_has_a_port_and_it_is_on_loopback(box):
    listening = {
        f"https://{each.laddr.ip}:{each.laddr.port}"
        for process in box.processes
        if process.running
        for each in psutil.Process(process.pid).net_connections()
        if each.status == psutil.CONN_LISTEN
    }
    assert listening == {box.url}


def test_control_plane_restarts_with_its_data_and_the_kubelets_carry_on(box):
    box.add_node(node("lasting", pods=1))
    box.api.create(pod("before", nodeName="lasting"))
    reaches(box, "before", "Running")
    # The kubelets miss the swap, and their next list shows the new pod before the old one's end.
    os.kill(box.kubelets.pid, signal.SIGSTOP)
    box.api_server.kill()
    box.etcd.stop()
    box.start_etcd()
    box.start_api_server()
    box.api.delete("Pod", "before", "default", grace=0)
    box.api.create(pod("after", nodeName="lasting"))
    box.api_server.kill()
    box.start_api_server()
    os.kill(box.kubelets.pid, signal.SIGCONT)
    reaches(box, "after", "Running")
    assert "listing pods again" in box.kubelets.log.read_text()


def test_program_that_cannot_start_is_quoted_and_nothing_is_left():
    broken = Sandbox(api_server_flags=["--no-such-flag"])
    with pytest.raises(SandboxError, match=r"(?s)kube-apiserver exited.*no-such-flag"), broken:
        pass
    assert not broken.dir.exists()
    assert not any(each.running for each in broken.processes)


@contextmanager
def command(folder, *flags):
    """`corral sandbox`, which must leave no file or process behind and no kubeconfig touched."""
    own = folder / "own-kubeconfig"
    own.write_text("not for the sandbox")
    with subprocess.Popen(
        [Path(sys.executable).with_name("corral"), "sandbox", *flags],
        env=os.environ | {"TMPDIR": str(folder), "KUBECONFIG": str(own)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as run:
        try:
            yield run
        finally:
            run.kill()
    wait_for(lambda: not working_in(folder), "the sandbox's processes to end")
    wait_for(lambda: list(folder.iterdir()) == [own], "the sandbox's files to go")
    assert own.read_text() == "not for the sandbox"


def working_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(folder)):
                found.append(process)
    return found


def test_command_stays_up_for_kubectl_until_it_is_terminated(tmp_path):
    with command(tmp_path, "--nodes", "2") as run:
        shown = []
        for line in run.stdout:
            shown.append(line)
            if "Ctrl-C" in line:
                break
        exports = "".join(line for line in shown if line.startswith("  export "))
        assert exports, shown
        script = f"{exports}kubectl --cache-dir= get nodes -o name"
        assert subprocess.check_output(["sh", "-c", script]) == b"node/node-1\nnode/node-2\n"
        (ours,) = (line for line in shown if line.endswith("corral nodes\n"))
        assert b"node-2" in subprocess.check_output(["sh", "-c", exports + ours])
        run.terminate()
        assert run.wait() == 0


@pytest.mark.parametrize(("fatal", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_command_that_is_ended_while_starting_leaves_nothing(tmp_path, fatal, status):
    with command(tmp_path) as run:
        wait_for(lambda: list(tmp_path.glob("*/kube-apiserver.log")), "the API server's launch")
        run.send_signal(fatal)
        assert "Traceback" not in run.stdout.read()
        assert run.wait() == status
