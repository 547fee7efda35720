"""Child processes, ports and a folder, none of which outlives the process that asked for it.

Clean-up code does not run after `kill -9`, but the kernel still closes the dead process's pipes.
So each child shares a process group with a shell that blocks on a pipe from us, and kills the
group when the pipe closes. The group is in a session of its own: Ctrl-C reaches only us.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from core.sandbox.errors import SandboxError
from core.sandbox.waiting import wait_for

LOOPBACK = "127.0.0.1"

# `exec` keeps the pid, so `Process.pid` is the program's own.
_TETHER = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-'
# The pause lets the children die first, so that none of them writes a file afterwards.
_SWEEP = 'read -r _; sleep 1; exec rm -rf -- "$1"'

_START_SECONDS = 120
_STOP_SECONDS = 15
_TAIL_LINES = 20
_TAIL_LINE_CHARACTERS = 400


class Process:
    """A running program, with its output appended to `log`. It works in the log's folder."""

    def __init__(
        self, name: str, argv: Sequence[str | Path], log: Path, env: dict[str, str], url: str = ""
    ) -> None:
        self.name = name
        self.log = log
        self.url = url
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, name, *argv],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=log.parent,
                env=env,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def returncode(self) -> int | None:
        return self._child.poll()

    @property
    def running(self) -> bool:
        return self.returncode is None

    def check(self) -> None:
        """Raise, with the end of its log, if it has exited."""
        if not self.running:
            raise SandboxError(f"{self.name} exited with status {self.returncode}{self._tail()}")

    def wait_until(self, ready: Callable[[], object], *needs: "Process") -> None:
        """Wait for it to be ready, but not once it or a process that it needs has exited."""
        try:
            wait_for(
                lambda: not all(each.running for each in (*needs, self)) or ready(),
                f"{self.name} to be ready",
                _START_SECONDS,
            )
        except SandboxError as error:
            raise SandboxError(f"{error}{self._tail()}") from error
        for each in (*needs, self):
            each.check()

    def stop(self) -> None:
        """Ask it to end with SIGTERM, and kill it if it does not."""
        self._child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(_STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        """End it and its own children at once."""
        tether = self._child.stdin
        assert tether
        # While the tether is open its shell keeps the group alive, so the id cannot be another's.
        if not tether.closed:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            tether.close()
        self._child.wait()

    def _tail(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines()[-_TAIL_LINES:]
        shown = "".join(f"\n  {line[:_TAIL_LINE_CHARACTERS]}" for line in lines)
        return f"; its log ends:{shown}" if lines else "; its log is empty"


@contextmanager
def private_folder() -> Iterator[Path]:
    """A temporary folder that only this user can open."""
    folder = Path(tempfile.mkdtemp(prefix="corral-sandbox-"))
    with subprocess.Popen(
        ["/bin/sh", "-c", _SWEEP, "sweep", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as sweeper:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            sweeper.kill()


def free_port() -> int:
    """A loopback port that the kernel will hand to no one else for about a minute.

    Closing a connection from the listening side leaves the port in TIME_WAIT. A server may still
    bind it, but a neighbouring sandbox or an outgoing connection will not be given it.
    """
    with socket.create_server((LOOPBACK, 0)) as listener:
        port: int = listener.getsockname()[1]
        with socket.create_connection((LOOPBACK, port)):
            listener.accept()[0].close()
    return port
