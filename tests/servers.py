"""PostgreSQL, Redis and SeaweedFS, each private to its caller on free loopback ports.

    with PostgreSQL() as database:
        url = database.create_database()
        database.freeze(), database.thaw(), database.stop(), database.start()

A server keeps its port and its data when it is started again.
"""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import obstore
import psycopg
import pytest
import redis
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.processes import Process, free_port


def find_program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    if program := shutil.which(name, path=path):
        return Path(program)
    return missing(name)


def missing(name):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{name} is not installed, and CI skips nothing")
    pytest.skip(f"{name} is not installed")


class Server(Process):
    def __init__(self):
        # Not under pytest's folder, which another user could not enter.
        self.folder = Path(tempfile.mkdtemp(prefix="reinforced-test-"))
        self.port = free_port()
        self.secret = secrets.token_hex(12)

    def launch_with(self, command, environment=None, **options):
        super().__init__(command, self.folder / "server.log", environment, cwd=self.folder, **options)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)


class PostgreSQL(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for its clients to leave

    def __init__(self):
        initdb = find_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        super().__init__()
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        (self.folder / "password").write_text(self.secret)
        if user:
            shutil.chown(self.folder, **user)
        options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        command = [initdb, "--pgdata=data", "--no-sync", "--no-locale", *options]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **user)
        listen = ["-h", "127.0.0.1", "-p", self.port, "-k", ""]
        self.launch_with([initdb.with_name("postgres"), "-D", "data", "-c", "fsync=off", *listen], **user)

    def __exit__(self, *_):
        if self.family():  # killing it would leave its shared memory behind
            self.thaw()
            self.stop()
        super().__exit__()

    def url(self, database="postgres"):
        return f"postgresql://postgres:{self.secret}@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url(), connect_timeout=2):
            return True
        return False

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Server):
    def __init__(self, *options):
        program = find_program("redis-server")
        super().__init__()
        self.url = f"redis://:{self.secret}@127.0.0.1:{self.port}/0"
        listen = ["--bind", "127.0.0.1", "--port", self.port]
        self.launch_with([program, *listen, "--requirepass", self.secret, "--save", "", *options])

    def client(self):
        return redis.Redis.from_url(self.url, socket_timeout=2)

    def is_ready(self):
        with suppress(redis.RedisError), self.client() as client:
            return client.ping()
        return False

    def flush(self):
        with self.client() as client:
            client.flushall()


class SeaweedFS(Server):
    """Asked to stop, it takes half a minute: `kill` it instead."""

    BUCKET = "reinforced"

    def __init__(self):
        program = find_program("weed")
        super().__init__()
        self.aws = {
            "AWS_ACCESS_KEY_ID": "reinforced",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_REGION": "us-east-1",
        }
        ports = [f"-{part}.port.grpc={free_port()}" for part in ("master", "volume", "filer", "s3")]
        ports += [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        ports += [f"-s3.port={self.port}", "-s3.port.iceberg=0"]
        private = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        sizes = ["-master.volumeSizeLimitMB=256", "-volume.max=32"]
        # It adds seven volumes at the first write, and may refuse other writes meanwhile.
        growth = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        self.launch_with(
            [program, "server", "-s3", f"-dir={self.folder}", *private, *ports, *sizes], self.aws | growth
        )

    def is_ready(self):
        with suppress(httpx.TransportError, BaseError):
            httpx.get(self.aws["AWS_ENDPOINT_URL"], timeout=2, trust_env=False)
            for _ in range(20):
                obstore.put(self.store(f"s3://{self.BUCKET}"), "ready", os.urandom(4096))
            return True
        return False

    def create_prefix(self):
        """An artifacts URL with nothing under it. Whoever uses it needs the variables in `aws`."""
        return f"s3://{self.BUCKET}/{secrets.token_hex(4)}"

    def store(self, url):
        return S3Store.from_url(url, config=self.aws, client_options={"allow_http": True})
