"""Every error as an RFC 9457 problem document."""

from collections.abc import Iterable
from http import HTTPStatus

import structlog
from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from reinforced.resources import STILL_BUILDING, Problem
from reinforced.spec.validation import Fault, SpecError
from reinforced.store import Unavailable
from reinforced.store.history import Vanished
from reinforced.store.lifecycle import Pinned, QueueFull
from reinforced_api.environments import StillBuilding

log = structlog.get_logger(__name__)

MEDIA_TYPE = "application/problem+json"
_RETRY_SECONDS = {429: "10", 503: "1"}


def problem(status: int, detail: str, faults: Iterable[Fault] = (), kind: str = "about:blank") -> Response:
    document = Problem(
        type=kind, title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(faults)
    )
    response = Response(document.model_dump_json(), status, content_type=MEDIA_TYPE)
    if status in _RETRY_SECONDS:
        response.headers["Retry-After"] = _RETRY_SECONDS[status]
    return response


def register(app: Flask) -> None:
    @app.errorhandler(SpecError)
    def invalid(error: SpecError) -> Response:
        return problem(422, str(error), error.faults)

    @app.errorhandler(QueueFull)
    def queue_full(error: QueueFull) -> Response:
        return problem(429, f"the queue is full: {error}")

    @app.errorhandler(Pinned)
    def pinned(error: Pinned) -> Response:
        return problem(409, str(error))

    @app.errorhandler(StillBuilding)
    def still_building(error: StillBuilding) -> Response:
        return problem(503, str(error), kind=STILL_BUILDING)

    @app.errorhandler(Vanished)
    def vanished(error: Vanished) -> Response:
        return problem(404, str(error))

    @app.errorhandler(Unavailable)
    def unavailable(error: Unavailable) -> Response:
        # The cause names hosts and buckets, so only the operator sees it.
        log.warning("request refused", path=request.path, cause=str(error))
        return problem(503, error.explanation)

    # Flask logs any other exception, then passes it here as a plain 500.
    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        response = problem(error.code or 500, error.description or error.name)
        response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
        return response
