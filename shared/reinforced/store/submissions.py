"""Creating a job or a sweep at most once for each owner's idempotency key."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from reinforced.spec.validation import SpecError
from reinforced.store.database import Database

Stamp = dict[str, Any]


def once(
    db: Database,
    table: sa.Table,
    owner: str,
    key: str | None,
    request: BaseModel,
    create: Callable[[Stamp], str],
) -> str:
    """The id of the row that has this key, made by `create` if there is none. It must store the stamp."""
    if key is None:
        return create({"owner": owner})
    canonical = json.dumps(request.model_dump(exclude_unset=True), sort_keys=True)
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    owned = f"{owner}\n{key}"
    query = sa.select(table.c.id, table.c.request_digest).where(table.c.idempotency_key == owned)
    if not (earlier := db.rows(query)):
        try:
            return create({"owner": owner, "idempotency_key": owned, "request_digest": digest})
        except sa.exc.IntegrityError:
            if not (earlier := db.rows(query)):  # else its twin committed first
                raise
    if earlier[0].request_digest != digest:
        raise SpecError.at("Idempotency-Key", key, "was already used with another body; send a new key")
    return str(earlier[0].id)
