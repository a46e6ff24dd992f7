"""Checkpoints, artifacts and bundles, each checked against its SHA-256 when read. Each job has a folder."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from reinforced.settings import Settings
from reinforced.store import Lost, Unusable, WrongStore
from reinforced.store.bucket import Bucket
from reinforced.store.database import Database
from reinforced.store.folder import Folder
from reinforced.store.marker import Marker
from reinforced.store.tables import StoredArtifact, StoredObject

_PIECE_BYTES = 256 * 1024


class Objects:
    """An object that is missing or damaged raises Lost, and any other failure Unavailable."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self._place = Bucket(settings.bucket_url) if settings.bucket_url else Folder(settings)
        self.marker = Marker(db, self._place)

    def check(self) -> None:
        """Raises Unusable if the settings are wrong, and Unavailable if that cannot be told yet."""
        self._place.check()
        try:
            self.marker.require()
        except WrongStore as error:
            raise Unusable(str(error)) from None

    def put_all(self, prefix: str, files: Mapping[str, bytes]) -> dict[str, StoredArtifact]:
        """Store files side by side, each under the prefix and its name."""

        def put(name: str) -> StoredArtifact:
            key, data = prefix + name, files[name]
            self._place.write(key, data)
            return StoredArtifact(name=name, key=key, size=len(data), sha256=hashlib.sha256(data).hexdigest())

        self.marker.require()
        # This waits for all, even if one fails: a straggler could land after its job has been tidied.
        with ThreadPoolExecutor(4, "upload") as pool:
            uploads = {name: pool.submit(put, name) for name in files}
        return {name: upload.result() for name, upload in uploads.items()}

    def get(self, stored: StoredObject) -> bytes:
        return b"".join(self._read(stored))

    def stream(self, stored: StoredObject) -> Iterable[bytes]:
        """Fails before it gives a byte. An object of several pieces is read twice, rather than held."""
        [(count, last)] = deque(enumerate(self._read(stored), 1), maxlen=1)
        return [last] if count == 1 else self._read(stored)

    def keys(self, folder: str) -> set[str]:
        return self._place.keys(folder)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._place.delete(key)

    def _read(self, stored: StoredObject) -> Iterator[bytes]:
        """The last piece is held back until the digest agrees, so no reader gets all of a damaged object."""
        digest, held = hashlib.sha256(), b""
        try:
            for piece in self._place.read(stored.key, _PIECE_BYTES):
                if held:
                    yield held
                digest.update(held := piece)
        except FileNotFoundError:
            self.marker.require()  # another store, a missing bucket or a proxy's 404 reads the same
            raise Lost(f"{stored.key} is missing") from None
        if stored.sha256 not in (None, digest.hexdigest()):
            self.marker.require()
            raise Lost(f"{stored.key} does not match its SHA-256")
        yield held
