"""Requests as people write them: in parts, with numbers in quotes, or straight from NumPy."""

from contextlib import suppress
from typing import Any


def merged(base: Any, over: Any) -> Any:
    """`over` laid on `base`, key by key at every depth."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {name: merged(base.get(name), value) for name, value in over.items()}


def plain(value: Any) -> Any:
    """Arrays, tuples and ranges as lists, and NumPy's numbers as Python's."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def unquoted(value: Any) -> Any:
    """The number or the boolean that a text spells. Anything else stays as it is."""
    if not isinstance(value, str):
        return value
    for kind in int, float:
        with suppress(ValueError):
            return kind(value)
    return {"true": True, "false": False}.get(value.strip().lower(), value)
