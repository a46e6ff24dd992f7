"""A bad network between a client and the real service."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


@contextmanager
def losing_one_answer(url, to):
    """Yields a URL that relays to `url`, and an event that is set once an answer has been lost.

    The first request that holds the bytes `to` arrives, and the line is cut when its answer begins.
    """
    target = urlsplit(url)
    lost = threading.Event()

    class Relay(BaseRequestHandler):
        def handle(self):
            doomed = False
            with socket.create_connection((target.hostname, target.port)) as server, suppress(OSError):
                while True:
                    [source, *_], _, _ = select.select([self.request, server], [], [])
                    if not (data := source.recv(65536)):
                        return
                    if source is self.request:
                        doomed |= to in data and not lost.is_set()
                        server.sendall(data)
                    elif doomed:
                        lost.set()
                        return
                    else:
                        self.request.sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}", lost
        finally:
            relay.shutdown()
