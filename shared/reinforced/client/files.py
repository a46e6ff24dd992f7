"""Downloads that arrive whole or not at all, and replace nothing unasked."""

import filecmp
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx


@contextmanager
def staged(folder: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all of them are there."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".download-", dir=folder) as scratch:
        yield Path(scratch)
        moves = {new: folder / new.name for new in sorted(Path(scratch).iterdir())}
        for new, target in moves.items():
            if target.exists() and not overwrite and not filecmp.cmp(new, target, shallow=False):
                raise FileExistsError(f"{target} exists and holds something else")
        for new, target in moves.items():
            new.replace(target)


def save(path: Path, response: httpx.Response) -> str:
    """Stream a body to a file and return its SHA-256."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in response.iter_bytes():
            file.write(chunk)
            digest.update(chunk)
    return digest.hexdigest()
