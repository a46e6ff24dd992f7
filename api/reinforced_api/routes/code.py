"""Bundles of code. They are stored and handed out here, and only workers run them."""

from pathlib import PurePosixPath

import structlog
from flask import Response
from werkzeug.exceptions import Gone, NotFound

from reinforced.bundles import archive
from reinforced.resources import Bundle
from reinforced.store import Lost, bundles
from reinforced_api.auth import caller
from reinforced_api.context import context
from reinforced_api.downloads import download
from reinforced_api.endpoints import Query, Routes

log = structlog.get_logger(__name__)
routes = Routes("Code")

_SHOWN_BYTES = 2**20


class OneFile(Query):
    path: str
    """As the bundle lists it."""


@routes("POST /v1/code", 201, needs=["code"], location="/v1/code/{sha256}")
def send_code(upload: bytes) -> Bundle:
    """Send an environment's code and data.

    The body is a zip file, or a form with the files. It is kept while a job names it, or else for an hour.
    """
    bundle = archive.check(upload)
    bundles.put(context().db, context().objects, bundle, upload)
    log.info("code received", sha256=bundle.sha256, size=bundle.size, owner=caller().name)
    return bundle


@routes("GET /v1/code/<sha256>")
def get_code(sha256: str) -> Bundle:
    """List a bundle's files.

    If this answers, there is no need to send it again.
    """
    if bundle := bundles.get(context().db, sha256.lower()):
        return bundle
    raise NotFound(bundles.UNKNOWN)


@routes("GET /v1/code/<sha256>/code.zip", media_types=["application/zip"], errors=[410])
def download_code(sha256: str) -> Response:
    """Download a bundle, exactly as it was sent."""
    bundle = get_code(sha256)
    return download("code.zip", "application/zip", lambda: [_content(bundle)], bundle.size)


@routes("GET /v1/code/<sha256>/file", media_types=["application/octet-stream"], errors=[410])
def download_code_file(sha256: str, query: OneFile) -> Response:
    """Get one of a bundle's files, or its first MiB."""
    bundle = get_code(sha256)
    if all(file.path != query.path for file in bundle.files):
        raise NotFound(f"the bundle has no file {query.path[:200]!r}")
    name = PurePosixPath(query.path).name.encode("ascii", "replace").decode()
    return download(
        name, "application/octet-stream", lambda: [archive.read(_content(bundle), query.path, _SHOWN_BYTES)]
    )


def _content(bundle: Bundle) -> bytes:
    try:
        return bundles.read(context().db, context().objects, bundle.sha256)
    except Lost as loss:
        log.warning("code lost", cause=str(loss))
        raise Gone("the bundle is missing or damaged in the artifact store; send the code again") from None
