"""Checkpoints and artifacts, in a folder or on S3. Every key begins with its job's id."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from reinforced.settings import Settings
from reinforced.store import Unavailable
from reinforced.store.tables import StoredArtifact

_NAME = "the artifact store"
_PIECE_BYTES = 256 * 1024


class Objects:
    """A missing key raises FileNotFoundError, and any other failure Unavailable."""

    def __init__(self, settings: Settings) -> None:
        location = settings.artifacts_url or str(settings.data_dir / "artifacts")
        self._uploads = ThreadPoolExecutor(4, "upload")
        self._folder: Path | None = None
        self._store: LocalStore | S3Store
        if location.startswith("s3://"):
            self._store = S3Store.from_url(
                location,
                client_options={
                    "allow_http": True,
                    "connect_timeout": "2s",
                    "read_timeout": "20s",
                    "timeout": "1h",
                },
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},
            )
        else:
            self._folder = Path(location).expanduser()
            self._store = LocalStore(self._folder, mkdir=True, automatic_cleanup=True)

    def put_all(self, prefix: str, files: Mapping[str, bytes]) -> dict[str, StoredArtifact]:
        """Store files side by side, each under the prefix and its name."""

        def put(name: str) -> StoredArtifact:
            key, data = prefix + name, files[name]
            obstore.put(self._store, key, data)
            if self._folder:
                # obstore renames without syncing, and a row must not outlast its file in a power cut.
                _sync(self._folder / key)
                _sync((self._folder / key).parent)
            return StoredArtifact(name=name, key=key, size=len(data), sha256=hashlib.sha256(data).hexdigest())

        uploads = {name: self._uploads.submit(put, name) for name in files}
        wait(uploads.values())  # even if one fails: a straggler could land after its job has been tidied
        try:
            return {name: upload.result() for name, upload in uploads.items()}
        except (BaseError, OSError) as error:
            raise Unavailable(_NAME, error) from error

    def get(self, key: str) -> bytes:
        return b"".join(self.stream(key))

    def stream(self, key: str) -> Iterator[bytes]:
        """Fails at once, before the first piece is asked for, if the object cannot be had."""
        with _reaching():
            pieces = obstore.get(self._store, key).stream(_PIECE_BYTES)

        def read() -> Iterator[bytes]:
            with _reaching():
                yield from map(bytes, pieces)

        return read()

    def keys(self, job_id: str) -> set[str]:
        with _reaching():
            return {meta["path"] for meta in obstore.list(self._store, job_id).collect()}

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with _reaching(), suppress(FileNotFoundError):
                obstore.delete(self._store, key)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise Unavailable(_NAME, error) from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
