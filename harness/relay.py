"""A TCP relay on loopback that can go silent without closing anything, as Wi-Fi does."""

import math
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    """A connection that has lost anything to the silence stays dead after it.

    With `bytes_per_s`, each connection is that slow, and the rest waits in the kernel's buffers.
    """

    daemon_threads, request_queue_size = True, 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.silent, self._target = self.server_address[1], False, port
        self.bytes_per_s = math.inf

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self._target)) as server:
            threading.Thread(target=self._pump, args=(server, client), daemon=True).start()
            self._pump(client, server)

    def _pump(self, source, sink):
        dead = False
        with suppress(OSError):
            while data := source.recv(2**13):
                time.sleep(len(data) / self.bytes_per_s)
                dead |= self.silent
                if not dead:
                    sink.sendall(data)
            if not (dead or self.silent):
                sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def relaying(port):
    with Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
