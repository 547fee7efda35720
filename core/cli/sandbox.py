"""`corral sandbox`: a local cluster with Corral installed, for as long as the command runs."""

import shlex
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli.terminal import plain
from core.sandbox.errors import SandboxError

if TYPE_CHECKING:
    from rich.console import Console

    from core.sandbox.sandbox import Sandbox

_DEFAULT_NODES = 3
_MAX_NODES = 10_000
_NODE_ROOM = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi"}
_REGISTRARS = 16


def sandbox(
    nodes: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=_MAX_NODES,
            show_default=f"{_DEFAULT_NODES}, or none beside the demo's own",
            help="Simulated nodes to add, each with 8 CPUs and 32Gi.",
        ),
    ] = None,
    autoscale: Annotated[
        int,
        typer.Option(
            min=0,
            max=_MAX_NODES,
            metavar="MAX",
            help="Add up to this many more such nodes when pods say Unschedulable.",
        ),
    ] = 0,
    demo: Annotated[
        bool, typer.Option("--demo", help="Submit some Jobs and show what becomes of them.")
    ] = False,
    exit_when_ready: Annotated[
        bool, typer.Option("--exit", help="Check that it all works, then clean up and exit.")
    ] = False,
) -> None:
    """Run Corral on a real local control plane with simulated nodes.

    Set CORRAL_SANDBOX_KUBERNETES to a release such as 1.33 for an older Kubernetes.
    """
    from rich.console import Console

    console = Console(highlight=False)
    if nodes is None:
        nodes = 0 if demo else _DEFAULT_NODES
    # A shell starts its background jobs with SIGINT ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            box = _start(stack, console)
            if demo:
                from core.sandbox.demo import run_demo

                run_demo(box, console)
            # After the demo, whose outcome more room would change.
            if nodes:
                with _step(console, f"Adding {nodes} simulated node{'s' * (nodes > 1)}"):
                    _add_nodes(box, nodes)
            if autoscale:
                with _step(console, "Starting the simulated autoscaler"):
                    _start_autoscaler(box, autoscale)
            box.check()
            if not exit_when_ready:
                _stay_up(box, console)
    except SandboxError as error:
        typer.echo("Error: " + "\n".join(map(plain, str(error).splitlines())), err=True)
        raise typer.Exit(1) from error
    except KeyboardInterrupt:
        console.print("\nInterrupted. The sandbox is gone.")
        raise typer.Exit(130) from None
    console.print("The sandbox is stopped and its files are removed.")


def _start(stack: ExitStack, console: "Console") -> "Sandbox":
    from core.sandbox import binaries
    from core.sandbox.provisioner import storage_class
    from core.sandbox.sandbox import Sandbox

    if not binaries.is_installed():
        with _step(console, "Downloading Kubernetes and etcd (170 MB, first run only)"):
            binaries.ensure_installed()
    with _step(console, "Starting etcd, the API server, the controllers and kube-scheduler"):
        box = stack.enter_context(Sandbox())
        box.start_kube_scheduler()
    with _step(console, "Installing Corral's chart"):
        box.install_chart()
    with _step(console, "Starting the webhook, the scheduler and the simulated kubelets"):
        box.start_webhook()
        box.start_scheduler()
        box.start_kubelets()
    with _step(console, "Starting the simulated provisioner"):
        box.api.create(storage_class("sandbox"))
        box.start_provisioner()
    return box


def _add_nodes(box: "Sandbox", count: int) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from core.sandbox.nodes import simulated_node

    nodes = [simulated_node(f"node-{number}", _NODE_ROOM) for number in range(1, count + 1)]
    with ThreadPoolExecutor(_REGISTRARS) as pool:
        for _ in pool.map(box.add_node, nodes):
            pass


def _start_autoscaler(box: "Sandbox", max_nodes: int) -> None:
    from core.sandbox.autoscaler import network_daemonset
    from core.sandbox.nodes import simulated_node

    # As on a real cluster, so that no queue file can keep a new node from becoming ready.
    box.api.create(network_daemonset(scheduler_name="default-scheduler"))
    box.start_autoscaler(simulated_node("auto", _NODE_ROOM), max_nodes)


def _stay_up(box: "Sandbox", console: "Console") -> None:
    from core.sandbox.binaries import tool
    from core.sandbox.shipped import manifests_dir

    usage = f"""
The sandbox is ready. In another terminal:

  export KUBECONFIG={shlex.quote(str(box.kubeconfig))}
  export PATH={shlex.quote(str(tool("kubectl").parent))}:"$PATH"
  kubectl get nodes
  kubectl create namespace try
  kubectl label namespace try corral/enabled=true
  kubectl -n try create job hello --image=busybox -- sleep 20
  kubectl -n try get pods -o wide
  {shlex.quote(str(Path(sys.argv[0]).absolute()))} nodes

Dashboard: {box.scheduler.url}/
Metrics:   {box.scheduler.url}/metrics
Logs:      {box.dir}
Chart:     {manifests_dir() / "helm"}, with sandboxPort={box.webhook_port}
Press Ctrl-C to stop the sandbox and remove its files."""
    try:
        console.out(usage)
        while True:
            time.sleep(1)
            if box.stop_corral_if_uninstalled():
                console.out("Corral was uninstalled, so its scheduler and webhook are stopped.")
            box.check()
    except KeyboardInterrupt:
        console.print()


@contextmanager
def _step(console: "Console", doing: str) -> Iterator[None]:
    """A spinner on a terminal. Elsewhere, a line that is begun now and ended with the step."""
    began = time.monotonic()
    if console.is_terminal:
        with console.status(doing):
            yield
        console.out(f"{doing} ... ", end="")
    else:
        console.out(f"{doing} ... ", end="")
        try:
            yield
        except SandboxError:
            console.out("failed")
            raise
    console.out(f"{time.monotonic() - began:.1f} s")
