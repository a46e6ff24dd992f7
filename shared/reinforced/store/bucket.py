"""Objects on S3."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache, partial

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from reinforced.store import ARTIFACT_STORE, Unavailable, Unusable

_PATIENCE_SECONDS = 20
_SLOWEST_BYTES_PER_SECOND = 4096
_PROBE = "probe"  # always the same, so that a check clears away what an interrupted one left

# obstore gives every failed listing the same type. These are S3's own refusals, which no outage resembles.
_REFUSAL = re.compile(
    r"status code: 40[0-4] .*?<Code>(\w+)</Code>|(incorrectly configured region)", re.DOTALL
)


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        self._client = cache(partial(_client, url))
        self._store = self._client(_PATIENCE_SECONDS)

    def __str__(self) -> str:
        return self._url

    def check(self) -> None:
        try:
            self.keys("no-job")  # first, since a write may create a misspelt bucket
            self.write(_PROBE, b"probe")
            self.delete(_PROBE)
        except Unavailable as error:
            if refusal := _REFUSAL.search(str(error.__cause__)):
                raise Unusable(
                    f"cannot keep artifacts in {self._url}: {refusal[1] or refusal[2]}; "
                    "check REINFORCED_ARTIFACTS_URL, AWS_REGION and the other AWS_* variables, "
                    "and that the key may list, write and delete"
                ) from error
            raise

    def write(self, key: str, data: bytes) -> None:
        # The wait for an answer includes the upload itself. Doubling keeps the number of clients small.
        patience = _PATIENCE_SECONDS
        while patience * _SLOWEST_BYTES_PER_SECOND < len(data):
            patience *= 2
        # In one request: the parts of an upload that was cut short would stay, where no listing shows them.
        with _reaching():
            obstore.put(self._client(patience), key, data, use_multipart=False)

    def read(self, key: str, piece_bytes: int) -> Iterator[bytes]:
        with _reaching(FileNotFoundError):
            yield from map(bytes, obstore.get(self._store, key).stream(piece_bytes))

    def keys(self, folder: str) -> set[str]:
        with _reaching():
            return {meta["path"] for meta in obstore.list(self._store, folder).collect()}

    def delete(self, key: str) -> None:
        with _reaching(), suppress(FileNotFoundError):
            obstore.delete(self._store, key)


def _client(url: str, patience_seconds: int) -> S3Store:
    return S3Store.from_url(
        url,
        client_options={
            "allow_http": True,
            "connect_timeout": "2s",
            "read_timeout": timedelta(seconds=patience_seconds),
            "timeout": timedelta(hours=1, seconds=patience_seconds),
        },
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},
    )


@contextmanager
def _reaching(*passing: type[OSError]) -> Iterator[None]:
    try:
        yield
    except passing:
        raise
    except (BaseError, OSError) as error:
        raise Unavailable(ARTIFACT_STORE, error) from error
