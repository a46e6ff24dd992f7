"""Who is calling, found by path so that no route can forget it, and what they may do."""

import hmac
from typing import get_args

from flask import Flask, g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from reinforced.resources import DEFAULT_OWNER, Caller, Right
from reinforced.store import tokens
from reinforced_api.context import context

_SHARED = Caller(name=DEFAULT_OWNER, rights=["read", "train"])
# The same owner, so that the command line and a script with the shared token see each other's jobs as theirs.
_OF_THE_DATA_FOLDER = Caller(name=DEFAULT_OWNER, rights=list(get_args(Right)))


def guards(path: str) -> bool:
    return path.startswith(("/v1", "/metrics"))


def register(app: Flask, shared_token: str, admin_token: str | None) -> None:
    @app.before_request
    def identify() -> None:
        if not guards(request.path):
            return
        scheme, _, given = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            detail = "send the header `Authorization: Bearer TOKEN`; `reinforced token` prints the token"
        elif found := holder(given.strip()):
            g.caller = found
            return
        else:
            detail = "the token is wrong or revoked; `reinforced token` prints the shared one"
        raise Unauthorized(detail, www_authenticate=WWWAuthenticate("bearer"))

    def holder(given: str) -> Caller | None:
        for token, known in (shared_token, _SHARED), (admin_token, _OF_THE_DATA_FOLDER):
            if token and hmac.compare_digest(given.encode("latin-1"), token.encode()):
                return known
        return tokens.find(context().db, given)  # every time, so that revoking takes effect at once


def caller() -> Caller:
    found: Caller = g.caller
    return found


def require(*any_of: Right) -> None:
    if not {*any_of} & {*caller().rights}:
        raise Forbidden(
            f"this needs the right `{any_of[0]}`, and the token has only {', '.join(caller().rights)}; "
            f"an admin makes one with `reinforced tokens create NAME --can {','.join(_wanted(any_of[0]))}`"
        )


def _wanted(right: Right) -> list[Right]:
    return ["train", "code"] if right == "code" else [right]


def require_owner(owner: str) -> None:
    if owner != caller().name and "admin" not in caller().rights:
        raise Forbidden(f"it belongs to {owner}, and only they or an admin may change it")
