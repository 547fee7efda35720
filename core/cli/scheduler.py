"""`corral scheduler`."""

from typing import Annotated

import typer

from core.cli.options import Kubeconfig, SystemNamespace
from core.config.values import listen_address
from core.model.keys import SYSTEM_NAMESPACE


def scheduler(
    kubeconfig: Kubeconfig = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to serve probes, metrics and REST.")
    ] = "127.0.0.1:9080",
) -> None:
    """Run the scheduler."""
    host, port = listen_address(listen)

    from core.kube.credentials import Credentials
    from core.server.process import serve

    raise typer.Exit(serve(Credentials(kubeconfig), system_namespace, host, port))
