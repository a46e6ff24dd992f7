"""`tokens`: through the API or, where the database's URL is set, against the database itself."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import wraps
from typing import Any

import click

from reinforced.client import Client
from reinforced.resources import NewToken, Token, TokenRequest
from reinforced.settings import Settings
from reinforced.spec.validation import parse
from reinforced.store import Unavailable
from reinforced_cli.errors import Exit, Failure, needs_extra
from reinforced_cli.remote import with_client
from reinforced_cli.reports import time_text
from reinforced_cli.terminal import note, say, say_json, say_table


class Operator:
    """The client's methods, for whoever holds the database's password. So the first admin is made."""

    def __init__(self, settings: Settings) -> None:
        with needs_extra("store"):
            from reinforced.store import database, tokens
        self._db, self._tokens = database.Database(settings), tokens

    def create_token(self, name: str, rights: Sequence[str]) -> NewToken:
        return self._tokens.create(self._db, parse(TokenRequest, {"name": name, "rights": rights}))

    def tokens(self) -> list[Token]:
        return self._tokens.listed(self._db)

    def revoke_token(self, name: str) -> None:
        if not self._tokens.revoke(self._db, name):
            raise Failure(f"no token has the name {name!r}")

    def close(self) -> None:
        self._db.engine.dispose()


def with_keeper(command: Callable[..., None]) -> Callable[..., None]:
    @with_client
    @wraps(command)
    def chosen(client: Client, **options: Any) -> None:
        settings = Settings()
        # Whoever names a service means that one, whatever database this shell knows of.
        if (
            not settings.database_url
            or click.get_current_context().params["url"]
            or "url" in settings.model_fields_set
        ):
            return command(client, **options)
        try:
            with closing(Operator(settings)) as operator:
                return command(operator, **options)
        except Unavailable as error:
            raise Failure(str(error), Exit.UNREACHABLE) from None

    return chosen


@click.group()
def tokens() -> None:
    """Make, list and revoke named tokens.

    This needs the right admin, or else REINFORCED_DATABASE_URL.
    """


@tokens.command()
@click.argument("name")
@click.option(
    "--can",
    metavar="RIGHTS",
    multiple=True,
    required=True,
    help="Any of read, train, code and admin, with commas between.",
)
@with_keeper
def create(keeper: Client | Operator, name: str, can: tuple[str, ...], as_json: bool) -> None:
    """Make a token, and print it. NAME owns the jobs that it submits."""
    token = keeper.create_token(name, re.findall(r"[^\s,]+", ",".join(can)))
    if as_json:
        say_json(token)
    else:
        note(f"{token.name} can {', '.join(token.rights)}. Put this in REINFORCED_TOKEN; it is shown once.")
        say(token.token)


@tokens.command("list")
@with_keeper
def list_(keeper: Client | Operator, as_json: bool) -> None:
    """List the tokens' names and rights."""
    found = keeper.tokens()
    if as_json:
        say_json(found)
    else:
        say_table(
            ["NAME", "RIGHTS", "CREATED"],
            ([t.name, ",".join(t.rights), time_text(t.created_at)] for t in found),
        )


@tokens.command()
@click.argument("name")
@with_keeper
def revoke(keeper: Client | Operator, name: str, as_json: bool) -> None:
    """Revoke a token, at once. Its jobs go on."""
    keeper.revoke_token(name)
    say_json(name) if as_json else say(f"token {name}: revoked")
