"""Messages to the worker from a process that may run anyone's code. They are JSON and plain bytes.

The worker never waits for the rest of one, and takes nothing but the kinds that it expects.
"""

import os
import struct
from collections.abc import Callable
from functools import cache
from multiprocessing.connection import Connection
from typing import Annotated, Any

import pydantic_core
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, TypeAdapter, ValidationInfo

from reinforced.forks import flush_output

_LENGTHS = struct.Struct("<II")  # of the JSON, and of the bytes after it
_MAX_JSON_BYTES = 2**22
_MAX_BLOB_BYTES = 2**31
_PIECE_BYTES = 2**20


class Garbled(Exception):
    pass


def _set_aside(blob: bytes, info: SerializationInfo) -> tuple[int, int]:
    blobs: Any = info.context
    blobs.append(blob)
    return (end := sum(map(len, blobs))) - len(blob), end


def _take_up(span: Any, info: ValidationInfo) -> bytes:
    blobs: Any = info.context
    start, end = span
    return bytes(blobs[start:end])


Blob = Annotated[bytes, PlainValidator(_take_up), PlainSerializer(_set_aside)]
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def send(connection: Connection, message: object) -> None:
    """What the process has printed arrives first."""
    flush_output()
    blobs: list[bytes] = []
    fields = _adapter(type(message)).dump_python(message, context=blobs)
    text = f"{type(message).__name__}\n".encode() + pydantic_core.to_json(fields)
    with open(connection.fileno(), "wb", closefd=False) as stream:
        stream.writelines([_LENGTHS.pack(len(text), sum(map(len, blobs))), text, *blobs])


class Inbox:
    def __init__(self, connection: Connection, *kinds: type) -> None:
        self._connection, self._kinds = connection, {kind.__name__.encode(): kind for kind in kinds}
        self._received = bytearray()

    def read(self) -> Any:
        """For when the connection is readable: a message, or None if more is to come. Raises EOFError."""
        if not (piece := os.read(self._connection.fileno(), min(self._lacking(), _PIECE_BYTES))):
            raise EOFError
        self._received += piece
        if self._lacking():
            return None
        whole, self._received = memoryview(self._received), bytearray()
        end = _LENGTHS.size + _LENGTHS.unpack_from(whole)[0]
        kind, _, text = bytes(whole[_LENGTHS.size : end]).partition(b"\n")
        try:
            return _adapter(self._kinds[kind]).validate_json(text, context=whole[end:])
        except (KeyError, TypeError, ValueError):
            raise Garbled from None

    def _lacking(self) -> int:
        if len(self._received) < _LENGTHS.size:
            return _LENGTHS.size - len(self._received)
        text, blobs = _LENGTHS.unpack_from(self._received)
        if text > _MAX_JSON_BYTES or blobs > _MAX_BLOB_BYTES:
            raise Garbled
        return int(_LENGTHS.size + text + blobs - len(self._received))
