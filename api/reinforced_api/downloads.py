"""Streamed answers. Each holds a thread for as long as its client cares to take, so they are counted."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from flask import Response
from werkzeug.exceptions import ServiceUnavailable

from reinforced_api.context import context

MAX_DOWNLOADS = 64

# A socket's buffer takes this much whole, so it holds no thread.
_SMALL_BYTES = 64 * 1024


def download(
    name: str, media_type: str, start: Callable[[], Iterable[bytes]], size: int | None = None
) -> Response:
    response = Response(mimetype=media_type)
    if size is None or size > _SMALL_BYTES:
        permits = context().downloads
        if not permits.acquire(blocking=False):
            raise ServiceUnavailable(f"{MAX_DOWNLOADS} downloads are under way; try again shortly")
        response.call_on_close(permits.release)
    try:
        response.response = start()
    except BaseException:
        response.close()
        raise
    response.headers.set("Content-Disposition", "attachment", filename=name)
    if size is not None:
        response.content_length = size
    return response


def csv_lines(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
