"""JSON and YAML as people write them, in files and in flags."""

import json
import re
from collections.abc import Iterable
from typing import Any, BinaryIO

from reinforced.spec.validation import SpecError

Document = dict[str, Any]


def read_file(file: BinaryIO) -> Document:
    """Both parsers are given bytes, and see to byte-order marks themselves."""
    name, content = file.name, file.read()
    try:
        is_json = name.lower().endswith(".json")
        document = json.loads(content, object_pairs_hook=_without_repeats) if is_json else _yaml(content)
    except UnicodeError:
        raise SpecError.at(name, None, "holds bytes that are not text; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        found = repr(error.doc[error.pos :][:20]) if error.doc[error.pos :] else "the end of the file"
        message = f"is not JSON: {error.msg} on line {error.lineno}, but found {found}"
        raise SpecError.at(name, None, message) from None
    except (ValueError, RecursionError) as error:
        unseen = "; it has a no-break space after a colon" if ":\u00a0".encode() in content else ""
        raise SpecError.at(name, None, f"cannot be read: {error}{unseen}") from None
    if not isinstance(document, dict):
        raise SpecError.at(name, None, "should hold an object of fields, such as `env: CartPole-v1`")
    return document


def read_value(text: str) -> Any:
    """`1e-3`, `false`, `[64, 64]` and `8x8` each mean what they look like."""
    return None if _filled(text).lower() == "none" else _yaml(text)


def read_list(text: str) -> Any:
    """Values with commas between them."""
    if grouped := re.search(r"(?<![\d.])\d+,0\d\d\b", text):
        raise ValueError(f"{grouped[0]} could be one number or two; leave out thousands separators")
    return _yaml(f"[{_filled(text)}]")


def read_assignments(texts: Iterable[str]) -> Document:
    return {name: read_value(value) for name, value in map(split_assignment, texts)}


def split_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} should be NAME=VALUE")
    return name.strip(), value


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("the value is empty")  # an unset shell variable must not pass for null or []
    return text.strip()


def _yaml(content: str | bytes) -> Any:
    # Slow to import, and `train ENV` has no need of it.
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError
    from ruamel.yaml.reader import ReaderError

    class Constructor(SafeConstructor):
        def construct_scalar(self, node: Any) -> Any:
            """JSON is YAML too, and it spells an emoji as two escapes, which ruamel leaves apart."""
            return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16")

    # The pure parser keeps to YAML 1.2, where 1e-3 is a number and `no` is not a boolean.
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = Constructor
    try:
        return parser.load(content)
    except ReaderError as error:
        raise UnicodeError from error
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
