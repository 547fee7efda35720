"""The scheduler as a process: its port, its signals and how it ends."""

import asyncio
import logging
import os
import signal
import socket
import uuid

import uvloop
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from core.kube.blocking import BlockingClient
from core.kube.credentials import Credentials
from core.kube.errors import KubeError
from core.kube.lease import Lease
from core.kube.transport import Transport
from core.logs import start_logging
from core.model.errors import InvalidInput
from core.server import sources
from core.server.elector import Elector
from core.server.scheduler import LeaseLost, Scheduler
from core.server.web.app import application
from core.server.yunikorn import refuse_beside_yunikorn

log = logging.getLogger(__name__)


def serve(credentials: Credentials, system_namespace: str, host: str, port: int) -> int:
    """Run until SIGTERM or SIGINT, and give the exit status.

    A failure to start is raised, as `InvalidInput` or `KubeError`.
    """
    start_logging()
    logging.getLogger("aiohttp.server").addFilter(_is_our_business)
    try:
        uvloop.run(_run(credentials, system_namespace, host, port))
    except (InvalidInput, KubeError):
        raise
    except LeaseLost as loss:
        log.warning("stopping, because the Lease is lost: %s", loss)
        return 1
    except Exception:
        # The books may be wrong now. A restart rebuilds them from the cluster.
        log.exception("stopping because of a bug in Corral")
        return 1
    log.info("stopped")
    return 0


def _is_our_business(record: logging.LogRecord) -> bool:
    """A malformed HTTP request gets its 400, and no traceback in the log."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


async def _run(credentials: Credentials, system_namespace: str, host: str, port: int) -> None:
    # Reviews of tokens store nothing, so unlike the scheduler's writes they need no Lease.
    async with Transport(credentials) as transport, Transport(credentials) as reviews:
        name = socket.gethostname()
        lease = Lease(system_namespace, f"{name}_{uuid.uuid4()}")
        elector = Elector(lease, BlockingClient(credentials))
        scheduler = Scheduler(transport, elector, name, lambda: sources.watches(system_namespace))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, scheduler.stop)
        app = application(scheduler, host, reviews.send)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, keepalive_timeout=120)
        await runner.setup()
        try:
            await _listen(runner, host, port)
            await refuse_beside_yunikorn(credentials, system_namespace)
            await scheduler.run()
        finally:
            await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    site = web.TCPSite(runner, host, port)
    try:
        await site.start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InvalidInput(f"cannot listen on {host}:{port}: {cause}") from error
    log.info("listening on %s", site.name)
