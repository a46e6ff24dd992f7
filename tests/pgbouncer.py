"""PgBouncer in transaction mode, in front of one of the tests' PostgreSQL servers."""

import os
import shutil
from contextlib import suppress

import psycopg

from tests.servers import Server, find_program

CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={upstream}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""


class PgBouncer(Server):
    """Its two connections to the server take turns, so a client's next transaction is on the other one."""

    def __init__(self, postgresql):
        program = find_program("pgbouncer", "/usr/sbin")
        super().__init__()
        self._postgresql = postgresql
        (self.folder / "users").write_text(f'"postgres" "{postgresql.secret}"')
        (self.folder / "pgbouncer.ini").write_text(
            CONFIGURATION.format(upstream=postgresql.port, port=self.port)
        )
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if user:
            shutil.chown(self.folder, **user)
        self.launch_with([program, "pgbouncer.ini"], **user)

    def instead_of(self, url):
        return url.replace(f":{self._postgresql.port}/", f":{self.port}/")

    def is_ready(self):
        url = self.instead_of(self._postgresql.url())
        with suppress(psycopg.OperationalError), psycopg.connect(url, connect_timeout=2):
            return True
        return False
