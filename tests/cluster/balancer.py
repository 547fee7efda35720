"""A loopback stand-in for a Service: new connections go to each ready replica in turn.

As with kube-proxy, a connection stays with its replica, even once that one is no longer ready.
"""

import itertools
import select
import socket
import socketserver
import threading
from collections import Counter
from contextlib import suppress

from core.sandbox.processes import LOOPBACK


class Balancer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, port):
        super().__init__((LOOPBACK, port), None)
        self.ready = []  # Ports.
        self.connections = Counter()
        self._turn = itertools.count()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        if not (ready := list(self.ready)):
            return
        port = ready[next(self._turn) % len(ready)]
        self.connections[port] += 1
        with suppress(OSError), socket.create_connection((LOOPBACK, port)) as replica:
            other = {client: replica, replica: client}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select(other, [], [])[0]:
                    if not (chunk := end.recv(2**16)):
                        return
                    other[end].sendall(chunk)
