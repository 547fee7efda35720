"""gunicorn's gevent worker, with TLS from memory and a shutdown that drops no call.

gunicorn's own TLS reads its key from a file once, gives a handshake no deadline, and prints a
traceback for each one that fails.

The API server does not repeat a call that it sent on a connection just as we closed it. So after
SIGTERM each connection is closed by its next answer, and idle ones only once calls have stopped.
"""

import errno
import logging
import os
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import gevent
from gunicorn.workers.ggevent import GeventWorker

log = logging.getLogger(__name__)

_HANDSHAKE_SECONDS = 10
_REQUEST_SECONDS = 30  # The longest that an API server can be set to wait for a webhook.
_QUIET_SECONDS = 1


def _hang_up() -> OSError:
    """The error on which gunicorn closes a connection quietly."""
    return ConnectionResetError(errno.ECONNRESET, "closed by the webhook")


class Worker(GeventWorker):  # type: ignore[misc]
    """Its application has `tls()`, which gives the context for each new connection."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._idle: set[Any] = set()
        self._last_call = 0.0

    def handle(self, listener: socket.socket, client: socket.socket, address: Any) -> None:
        self._last_call = time.monotonic()
        # gunicorn asks for this after the handshake, when SIGTERM may have closed the listener.
        name = listener.getsockname()
        client.settimeout(_HANDSHAKE_SECONDS)
        try:
            with self._idling():
                secured = self.app.tls().wrap_socket(client, server_side=True)
        except ssl.SSLEOFError:
            return  # A TCP probe, or a spare connection that was not needed.
        except ssl.SSLError as error:
            log.warning("TLS handshake with %s failed: %s", address[0], error.reason)
        except OSError:
            return
        else:
            super().handle(SimpleNamespace(getsockname=lambda: name), secured, address)

    def handle_request(self, *args: Any) -> None:
        self._last_call = time.monotonic()
        with gevent.Timeout(_REQUEST_SECONDS, _hang_up()):
            super().handle_request(*args)

    @contextmanager
    def timeout_ctx(self) -> Iterator[None]:
        """gunicorn waits inside this for a connection's next request."""
        with self._idling(), super().timeout_ctx():
            yield

    def notify(self) -> None:
        """gunicorn calls this each second, also while it drains after SIGTERM."""
        super().notify()
        if not self.alive and time.monotonic() - self._last_call >= _QUIET_SECONDS:
            gevent.killall(list(self._idle), _hang_up())

    def handle_quit(self, *_: object) -> None:
        """Ctrl-C comes from both the terminal and the master, which would upset `sys.exit`."""
        os._exit(0)

    @contextmanager
    def _idling(self) -> Iterator[None]:
        greenlet = gevent.getcurrent()
        self._idle.add(greenlet)
        try:
            yield
        finally:
            self._idle.discard(greenlet)
