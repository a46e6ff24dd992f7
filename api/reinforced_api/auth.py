"""The bearer token, checked by path so that no route can forget it."""

import hmac

from flask import Flask, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized


def guards(path: str) -> bool:
    return path.startswith(("/v1", "/metrics"))


def register(app: Flask, token: str) -> None:
    @app.before_request
    def check() -> None:
        if not guards(request.path):
            return
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            detail = "send the header `Authorization: Bearer TOKEN`; `reinforced token` prints the token"
        elif not hmac.compare_digest(given.strip().encode("latin-1"), token.encode()):
            detail = "the token is wrong; `reinforced token` prints the right one where the service runs"
        else:
            return
        raise Unauthorized(detail, www_authenticate=WWWAuthenticate("bearer"))
