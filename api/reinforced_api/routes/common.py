"""Parameters and lookups that several resources share."""

from typing import Annotated, TypeVar

from pydantic import Field, StringConstraints
from werkzeug.exceptions import NotFound

from reinforced.resources import Right
from reinforced.spec import AnyCase, Text
from reinforced_api.endpoints import Query

T = TypeVar("T")

Cursor = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}$")]

# How long a cancel waits for running jobs to stop, so that its answer usually says `cancelled`.
CANCEL_SECONDS = 2

OWNER_OR_ADMIN: list[Right] = ["train", "admin"]


class Wait(Query):
    wait: Annotated[float, Field(ge=0)] = 0
    """Hold the answer until it has ended or this many seconds are up. More than 60 counts as 60."""

    @property
    def seconds(self) -> float:
        return min(self.wait, 60)


class Listing(Query):
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    """Items on a page."""
    cursor: Cursor | None = None
    """The `next_cursor` of the page before."""
    owner: Annotated[Text, AnyCase] | None = None
    """Only those that the token of this name submitted."""

    @property
    def before(self) -> int | None:
        return None if self.cursor is None else int(self.cursor)


def found(value: T | None, kind: str, its_id: str) -> T:
    if not value:
        raise NotFound(f"no {kind} has the id {its_id!r}; it may have been deleted")
    return value
