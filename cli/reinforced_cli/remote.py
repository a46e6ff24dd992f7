"""What the commands that call the API have in common."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from reinforced.client import Client, Refused, ServiceError, Unreachable
from reinforced.resources import Job, Sweep
from reinforced_cli.errors import Exit, Failure
from reinforced_cli.terminal import json_option


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a `client` and `as_json`, and turn the service's errors into exit codes."""

    @json_option
    @click.option("--url", help="The service. [default: REINFORCED_URL, or http://127.0.0.1:8000]")
    @click.option("--data-dir", type=Path, help="A local service's data folder, to find its token in.")
    @wraps(command)
    def connected(url: str | None, data_dir: Path | None, **options: Any) -> None:
        try:
            with Client(url, data_dir=data_dir) as client:
                command(client, **options)
        except FileExistsError as error:
            raise Failure(
                f"{error}; choose another folder with --output, or replace it with --force"
            ) from None
        except Refused as error:
            hint = "\nGive it in REINFORCED_TOKEN or, for a service on this machine, name its --data-dir."
            code = Exit.UNREACHABLE if error.status >= 500 else Exit.BAD_REQUEST
            raise Failure(f"{error}{hint if error.status == 401 else ''}", code) from None
        except Unreachable as error:
            raise Failure(
                f"{error}\nStart one with `reinforced serve`, or set REINFORCED_URL.", Exit.UNREACHABLE
            ) from None
        except ServiceError as error:
            raise Failure(str(error), Exit.UNREACHABLE) from None

    return connected


def find(client: Client, work_id: str) -> Job | Sweep:
    for fetch in (client.job, client.sweep):
        try:
            return fetch(work_id)
        except Refused as error:
            if error.status != 404:
                raise
    raise Failure(f"{client.url} has no job or sweep {work_id!r}; `reinforced list` shows the ids")


def kind(work: Job | Sweep) -> str:
    return "job" if isinstance(work, Job) else "sweep"
