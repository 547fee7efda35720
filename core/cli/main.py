"""The `corral` command. Each command imports what is heavy only when it runs, so help is quick."""

import gc
import os
import shlex
import sys
from contextlib import suppress
from typing import Annotated

import typer

from core.cli.apps import apps
from core.cli.doctor import doctor
from core.cli.nodes import nodes
from core.cli.plan import plan
from core.cli.queues import queues
from core.cli.sandbox import sandbox
from core.cli.scheduler import scheduler
from core.cli.simulate import simulate
from core.cli.snapshot import snapshot
from core.cli.terminal import plain
from core.cli.validate import validate
from core.cli.why import why
from core.kube.errors import KubeError
from core.model.errors import InvalidInput

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for question in (why, plan, apps, snapshot, simulate):
    app.command()(question)
for command in (scheduler, nodes, queues, validate, doctor, sandbox):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"corral {version('corral')}")
        raise typer.Exit


@app.callback()
def corral(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Corral schedules batch and AI workloads on Kubernetes."""


def main() -> None:
    # Importing numpy would start a spinning thread for each core, for algebra that we never do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Reference counts free nearly everything, so the collector's default pace only costs time.
    gc.set_threshold(50_000, 20, 20)
    try:
        app(prog_name="corral")
    except (InvalidInput, KubeError) as error:
        sys.exit(f"Error: {plain(str(error))}")


def complete_for_kubectl() -> None:
    """kubectl runs this with a plugin's words so far. It reads one choice a line, then flags."""
    words = ["corral", *(sys.argv[1:] or [""])]
    os.environ["COMP_WORDS"], os.environ["COMP_CWORD"] = shlex.join(words), str(len(words) - 1)
    os.environ["_CORRAL_COMPLETE"] = "complete_bash"
    with suppress(SystemExit):
        main()
    print(":0")
