"""Named tokens and their rights."""

import structlog
from werkzeug.exceptions import NotFound

from reinforced.resources import Caller, NewToken, Page, Token, TokenRequest
from reinforced.store import tokens
from reinforced_api.auth import caller
from reinforced_api.context import context
from reinforced_api.endpoints import Routes

log = structlog.get_logger(__name__)
routes = Routes("Tokens")


@routes("GET /v1/me")
def get_caller() -> Caller:
    """Get the name and the rights of the token that asks."""
    return Caller(name=caller().name, rights=caller().rights)


@routes("POST /v1/tokens", 201, needs=["admin"])
def create_token(body: TokenRequest) -> NewToken:
    """Make a token.

    This answer is the only place where it is shown.
    """
    token = tokens.create(context().db, body)
    log.info("token created", name=token.name, rights=token.rights, by=caller().name)
    return token


@routes("GET /v1/tokens", needs=["admin"])
def list_tokens() -> Page[Token]:
    """List the named tokens."""
    return Page[Token](items=tokens.listed(context().db))


@routes("DELETE /v1/tokens/<name>", 204, needs=["admin"])
def revoke_token(name: str) -> None:
    """Revoke a token, at once.

    Its jobs go on, and a new token of the same name owns them.
    """
    if not tokens.revoke(context().db, name):
        raise NotFound(f"no token has the name {name!r}")
    log.info("token revoked", name=name, by=caller().name)
