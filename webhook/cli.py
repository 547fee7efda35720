"""The corral-webhook command."""

import logging
import socket
import sys
from pathlib import Path
from typing import Annotated

import typer
from gevent import monkey

from core.config.values import listen_address, namespace_name
from core.kube.errors import KubeError
from core.logs import start_logging
from core.model import keys
from core.model.errors import InvalidInput

log = logging.getLogger(__name__)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _commands() -> None:
    """Corral's admission webhook."""


@app.command()
def serve(
    kubeconfig: Annotated[
        Path | None,
        typer.Option(help="Default: in-cluster credentials, then $KUBECONFIG or ~/.kube/config."),
    ] = None,
    system_namespace: Annotated[
        str, typer.Option(help="Where Corral's settings and certificates are kept.")
    ] = keys.SYSTEM_NAMESPACE,
    listen: Annotated[str, typer.Option(help="HOST:PORT to serve HTTPS on.")] = "127.0.0.1:9089",
    workers: Annotated[int, typer.Option(min=1, max=64, help="Worker processes.")] = 1,
) -> None:
    """Rewrite pods as the API server admits them."""
    # urllib3 and ssl keep what they find at import, so the patch has to come first.
    monkey.patch_all()
    from core.kube.credentials import Credentials
    from webhook.server import Server

    start_logging()
    namespace = namespace_name(system_namespace)
    listener = _bind(listen)
    server = Server(Credentials(kubeconfig), namespace, listener, workers)
    log.info("serving on https://%s", listen)
    server.run()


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
