"""Where downloads go."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from reinforced.client import Client
from reinforced.resources import Job, Sweep

F = TypeVar("F", bound=Callable[..., None])


def output_options(command: F) -> F:
    folder = click.Path(file_okay=False, writable=True, path_type=Path)
    output = click.option("-o", "--output", type=folder, help="Folder to save in. [default: runs/ID]")
    force = click.option("--force", is_flag=True, help="Replace the files of another job in that folder.")
    return output(force(command))


def folder_for(work: Job | Sweep, output: Path | None) -> Path:
    return output or Path("runs", Path(work.id).name)


def check_vacant(output: Path | None, force: bool) -> None:
    """Object before the training, not after it."""
    if output and not force and (taken := [*output.glob("policy.*"), *output.glob("curves.csv")]):
        raise FileExistsError(f"{min(taken)} exists")


def save(client: Client, work: Job | Sweep, folder: Path, force: bool) -> list[Path]:
    """A job's artifacts, or a sweep's curves and the artifacts of its best job."""
    if isinstance(work, Job):
        return client.download(work.id, folder, overwrite=force)
    if work.best_job_id is None:
        raise FileNotFoundError(f"sweep {work.id} has no policy: none of its jobs has succeeded")
    policy = client.download(work.best_job_id, folder, overwrite=force)
    return [*policy, client.download_curves(work.id, folder, overwrite=force)]
