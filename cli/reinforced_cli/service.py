"""Commands that run the service. Its parts are programs of their own, which these only start."""

import ipaddress
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

import click
import httpx

from reinforced.settings import Settings, read_token
from reinforced.store import Unusable, disk
from reinforced.store.folder import Folder
from reinforced_cli.errors import Exit, Failure
from reinforced_cli.supervisor import Part, StartFailed, supervise
from reinforced_cli.terminal import note

_EXTRAS = {
    "store": ("sqlalchemy", "alembic"),
    "api": ("sqlalchemy", "flask", "gunicorn"),
    "worker": ("sqlalchemy", "torch", "numba", "psutil"),
}
_EXTRAS["server"] = _EXTRAS["api"] + _EXTRAS["worker"]

_MIGRATE = Part("the migration", "reinforced_migrations")

_host_option = click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
_port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="Port to listen on; 0 picks a free one.",
)
_data_dir_option = click.option(
    "--data-dir",
    type=Path,
    help="Folder for the token and the jobs. [default: REINFORCED_DATA_DIR, or ~/.local/share/reinforced]",
)


@click.command()
@_host_option
@_port_option
@_data_dir_option
@click.option(
    "--workers", type=click.IntRange(0, 256), default=1, show_default=True, help="Jobs to run at once."
)
def serve(host: str, port: int, data_dir: Path | None, workers: int) -> None:
    """Run the whole service on this machine, until Ctrl-C."""
    _require("server" if workers else "api")
    settings = Settings.at(data_dir)
    listener = _listen(host, port)
    shared = settings.token or _token(settings.token_file)
    _check_artifact_folder(settings)
    environment = _environment(settings)
    if subprocess.run(_MIGRATE.command, env=environment, check=False).returncode:
        raise click.exceptions.Exit(Exit.FAILED)
    admin = _token(settings.admin_token_file)  # on a full disk, the migration has made room for it

    # Fresh ids, so that readiness cannot mistake the workers of an earlier run for these.
    run = f"{socket.gethostname()}-{secrets.token_hex(3)}"
    ids = [f"{run}-{slot + 1}" for slot in range(workers)]
    parts = [
        _api(listener, *(f"--await-worker={worker_id}" for worker_id in ids)),
        *(
            Part(
                f"worker {name}",
                "reinforced_worker",
                [f"--id={name}", f"--slots={workers}", f"--slot={slot}"],
            )
            for slot, name in enumerate(ids)
        ),
    ]
    url = _url(listener)

    def announce() -> None:
        click.echo(f"Ready at {url}, with data in {settings.data_dir}")
        # Anything but a terminal may be a log.
        # A link that works from other machines gets passed around, so it carries no right to run code.
        token = admin if ipaddress.ip_address(listener.getsockname()[0]).is_loopback else shared
        how = f"#token={quote(token)}" if sys.stdout.isatty() else " with what `reinforced token` prints"
        click.echo(f"Sign in: {url}/{how}")

    note("Starting. The first start takes longer, to compile the kernels.")
    try:
        with httpx.Client(base_url=url, timeout=1, trust_env=False) as probe:
            supervise(parts, environment, lambda: _is_ready(probe), announce, on_restart=note)
    except StartFailed as error:
        raise Failure(str(error), Exit.FAILED) from None


@click.command()
@_host_option
@_port_option
@_data_dir_option
@click.option(
    "--processes",
    type=click.IntRange(1, 256),
    default=2,
    show_default=True,
    help="Processes that answer requests.",
)
def api(host: str, port: int, data_dir: Path | None, processes: int) -> None:
    """Run only the HTTP API."""
    _require("api")
    settings = Settings.at(data_dir)
    _check_artifact_folder(settings)
    listener = _listen(host, port)
    listener.set_inheritable(True)
    _become(_api(listener, f"--processes={processes}"), settings)


@click.command()
@_data_dir_option
def worker(data_dir: Path | None) -> None:
    """Run only a worker, which trains one job at a time."""
    _require("worker")
    _become(Part("the worker", "reinforced_worker"), Settings.at(data_dir))


@click.command()
@_data_dir_option
def migrate(data_dir: Path | None) -> None:
    """Bring the database's schema up to date."""
    _require("store")
    _become(_MIGRATE, Settings.at(data_dir))


def _require(extra: str) -> None:
    if missing := [module for module in _EXTRAS[extra] if find_spec(module) is None]:
        raise Failure(f"this command needs {missing[0]}; install it with: pip install 'reinforced[{extra}]'")


def _environment(settings: Settings) -> Mapping[str, str]:
    # Otherwise numpy starts a thread for each of the host's cores, in every process.
    return {"OPENBLAS_NUM_THREADS": "1", **os.environ, "REINFORCED_DATA_DIR": str(settings.data_dir)}


def _become(part: Part, settings: Settings) -> NoReturn:
    os.execve(part.command[0], part.command, _environment(settings))


def _api(listener: socket.socket, *arguments: str) -> Part:
    return Part(
        "the API", "reinforced_api", [f"--listener={listener.fileno()}", *arguments], [listener.fileno()]
    )


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise Failure(f"cannot listen on {host}:{port}: {error.strerror}; choose another --port") from None
    # gunicorn sets this too late for a client that connects early, whose every answer would then take 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _check_artifact_folder(settings: Settings) -> None:
    """Stop here, with the reason, rather than with a traceback from inside gunicorn."""
    try:
        if not settings.bucket_url:
            Folder(settings).check()
    except Unusable as error:
        raise Failure(str(error), Exit.FAILED) from None


def _token(file: Path) -> str:
    try:
        return read_token(file) or _create_token(file)
    except OSError as error:
        raise Failure(f"cannot keep data in {file.parent}: {error.strerror}", Exit.FAILED) from None


def _create_token(file: Path) -> str:
    token = secrets.token_hex(24)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    disk.make_private(file)
    file.write_text(f"{token}\n", encoding="utf-8")
    return token


def _is_ready(probe: httpx.Client) -> bool:
    try:
        return probe.get("/readyz").is_success
    except httpx.TransportError:
        return False
