"""Named tokens. Each is 256 random bits, so its SHA-256 is all that need be kept to keep it secret."""

import hashlib
import secrets
from typing import get_args

import sqlalchemy as sa

from reinforced.resources import DEFAULT_OWNER, NewToken, Right, Token, TokenRequest
from reinforced.spec.validation import SpecError
from reinforced.store.database import Database, Now
from reinforced.store.tables import tokens

_SHOWN = tokens.c["name", "rights", "created_at"]
_BY_DIGEST = sa.select(*_SHOWN).where(tokens.c.sha256 == sa.bindparam("sha256"))


def create(db: Database, request: TokenRequest) -> NewToken:
    if request.name == DEFAULT_OWNER:
        raise SpecError.at("name", request.name, "is the shared token's; choose another")
    secret = f"reinforced_{secrets.token_hex(32)}"
    rights = [right for right in get_args(Right) if right in {"read", *request.rights}]
    insert = db.insert(tokens).values(
        name=request.name, sha256=_digest(secret), rights=rights, created_at=Now()
    )
    with db.write() as connection:
        if row := connection.execute(insert.on_conflict_do_nothing().returning(*_SHOWN)).first():
            return NewToken(**row._asdict(), token=secret)
    raise SpecError.at(
        "name", request.name, "already has a token; revoke that, and the new one takes over its jobs"
    )


def find(db: Database, secret: str) -> Token | None:
    return next((Token(**row._asdict()) for row in db.rows(_BY_DIGEST, sha256=_digest(secret))), None)


def listed(db: Database) -> list[Token]:
    return [Token(**row._asdict()) for row in db.rows(sa.select(*_SHOWN).order_by(tokens.c.name))]


def revoke(db: Database, name: str) -> bool:
    with db.write() as connection:
        return bool(connection.execute(tokens.delete().where(tokens.c.name == name.strip().lower())).rowcount)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
