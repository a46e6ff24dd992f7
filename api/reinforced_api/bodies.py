"""Reading a request's JSON, whatever content type it claims, so that a plain `curl -d` works."""

import json
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

MAX_BODY_BYTES = 2**20
MAX_NESTING = 16

_TOO_DEEP = f"the body nests more than {MAX_NESTING} levels deep"


def read_body(most_bytes: int) -> bytes:
    too_large = RequestEntityTooLarge(f"the body is over the limit of {most_bytes:,} bytes")
    if (request.content_length or 0) > most_bytes:
        raise too_large
    request.max_content_length = most_bytes + 1  # a chunked body gives no length ahead
    if len(data := request.get_data(cache=False)) > most_bytes:
        raise too_large
    return data


def read_json() -> Any:
    data = read_body(MAX_BODY_BYTES)
    try:
        document = json.loads(data, object_pairs_hook=_without_repeats)
        _check(document, depth=1)
    except RecursionError:
        raise BadRequest(_TOO_DEEP) from None
    except ValueError as error:
        raise BadRequest(f"the body is not valid JSON: {error}") from None
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise BadRequest(f"the key {name[:100]!r} appears twice in one object; keep one")
        members[name] = value
    return members


def _check(value: Any, depth: int) -> None:
    if isinstance(value, str):
        value.encode()  # JSON can spell half of a surrogate pair, which nothing can store
    elif isinstance(value, dict | list):
        if depth > MAX_NESTING:
            raise BadRequest(_TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth + 1)
