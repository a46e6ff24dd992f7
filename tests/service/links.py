"""What may stand between the service and its object store, on loopback."""

import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, ThreadingTCPServer


@contextmanager
def _serving(handler):
    with ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True  # a client's pool keeps its connections open
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def answering(status):
    """The URL of a server that has one answer for everything."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    return _serving(Handler)


def slow_link(port, bytes_per_second):
    """A URL that relays to a port."""

    class Relay(BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                while True:
                    [source, *_], _, _ = select.select([self.request, server], [], [])
                    if not (data := source.recv(65536)):
                        return
                    time.sleep(len(data) / bytes_per_second)
                    (server if source is self.request else self.request).sendall(data)

    return _serving(Relay)
