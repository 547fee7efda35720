"""The corral-webhook command."""

import logging
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from gevent import monkey

from core.config.values import listen_address, namespace_name
from core.kube.errors import KubeError
from core.logs import start_logging
from core.model import keys
from core.model.errors import InvalidInput

if TYPE_CHECKING:
    from webhook.rotation import Installation

log = logging.getLogger(__name__)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
certs = typer.Typer(no_args_is_help=True, help="Show or replace the webhook's certificates.")
app.add_typer(certs, name="certs")

Kubeconfig = Annotated[
    Path | None,
    typer.Option(help="Default: in-cluster credentials, then $KUBECONFIG or ~/.kube/config."),
]
SystemNamespace = Annotated[
    str, typer.Option(help="Where Corral's settings and certificates are kept.")
]


@app.callback()
def _commands() -> None:
    """Corral's admission webhook."""


@app.command()
def serve(
    kubeconfig: Kubeconfig = None,
    system_namespace: SystemNamespace = keys.SYSTEM_NAMESPACE,
    listen: Annotated[str, typer.Option(help="HOST:PORT to serve HTTPS on.")] = "127.0.0.1:9089",
    workers: Annotated[int, typer.Option(min=1, max=64, help="Worker processes.")] = 1,
    overlap_seconds: Annotated[
        int,
        typer.Option(
            min=1, max=86400, help="How long the old CA stays trusted after a new one is in use."
        ),
    ] = 60,
) -> None:
    """Rewrite pods as the API server admits them."""
    # urllib3 and ssl keep what they find at import, so the patch has to come first.
    monkey.patch_all()
    from core.kube.credentials import Credentials
    from webhook.server import Server

    start_logging()
    namespace = namespace_name(system_namespace)
    listener = _bind(listen)
    server = Server(Credentials(kubeconfig), namespace, listener, workers, overlap_seconds)
    log.info("serving on https://%s", listen)
    server.run()


@certs.command()
def status(
    kubeconfig: Kubeconfig = None, system_namespace: SystemNamespace = keys.SYSTEM_NAMESPACE
) -> None:
    """Show when the certificate expires. Fails unless it is usable and its CA is published."""
    _installation(kubeconfig, system_namespace).status(typer.echo)


@certs.command()
def rotate(
    kubeconfig: Kubeconfig = None,
    system_namespace: SystemNamespace = keys.SYSTEM_NAMESPACE,
    timeout_seconds: Annotated[
        int, typer.Option(min=1, help="How long to wait for the old CA to be withdrawn.")
    ] = 300,
) -> None:
    """Replace the CA and the certificate, with no restart. Safe to interrupt and run again."""
    _installation(kubeconfig, system_namespace).rotate(timeout_seconds, typer.echo)


def _installation(kubeconfig: Path | None, system_namespace: str) -> "Installation":
    from core.kube.blocking import BlockingClient
    from core.kube.credentials import Credentials
    from webhook.rotation import Installation

    namespace = namespace_name(system_namespace)
    return Installation(BlockingClient(Credentials(kubeconfig)), namespace)


def _bind(listen: str) -> socket.socket:
    host, port = listen_address(listen)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InvalidInput(f"cannot listen on {listen}: {error.strerror}") from error


def main() -> None:
    try:
        app()
    except (InvalidInput, KubeError) as error:
        sys.exit(f"corral-webhook: {error}")
