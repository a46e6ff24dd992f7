"""JSON and YAML as people write them, in files and in flags."""

import json
from collections.abc import Iterable
from typing import Any, BinaryIO

from reinforced.faults import SpecError

Document = dict[str, Any]


def read_file(file: BinaryIO) -> Document:
    """Both parsers are given bytes, and see to byte-order marks themselves."""
    name, content = file.name, file.read()
    try:
        is_json = name.lower().endswith(".json")
        document = json.loads(content, object_pairs_hook=_without_repeats) if is_json else _yaml(content)
    except (ValueError, RecursionError) as error:
        raise SpecError.at(name, None, f"cannot be read: {error}") from None
    if not isinstance(document, dict):
        raise SpecError.at(name, None, "should hold an object of fields, such as `env: CartPole-v1`")
    return document


def read_value(text: str) -> Any:
    """`1e-3`, `false`, `[64, 64]` and `8x8` each mean what they look like."""
    return None if text.strip().lower() == "none" else _yaml(text)


def read_list(text: str) -> Any:
    """Values with commas between them."""
    return _yaml(f"[{text}]")


def read_assignments(texts: Iterable[str]) -> Document:
    return {name: read_value(value) for name, value in map(split_assignment, texts)}


def split_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} should be NAME=VALUE")
    return name.strip(), value


def merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {name: merged(base.get(name), value) for name, value in over.items()}


def _yaml(content: str | bytes) -> Any:
    from ruamel.yaml import YAML, YAMLError  # slow to import, and `train ENV` has no need of it

    try:
        # The pure parser keeps to YAML 1.2, where 1e-3 is a number and `no` is not a boolean.
        return YAML(typ="safe", pure=True).load(content)
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise ValueError(f"{problem} (line {mark.line + 1})" if mark else str(problem)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    document: Document = {}
    for name, value in pairs:
        if name in document:
            raise ValueError(f'found duplicate key "{name}"')
        document[name] = value
    return document
