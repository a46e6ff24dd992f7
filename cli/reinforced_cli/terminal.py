"""Printing. Results go to stdout and remarks to stderr, and no text is ever read as markup or escapes."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click
from pydantic_core import to_jsonable_python
from rich.cells import cell_len

COLOURS = {
    "succeeded": "green",
    "ok": "green",
    "failed": "red",
    "running": "blue",
    "queued": "yellow",
    "warning": "yellow",
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def printable(text: str) -> str:
    """Spell out control characters, with which a name or a traceback could drive the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def say(text: str = "") -> None:
    click.echo(printable(text))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def say_json(document: Any) -> None:
    json.dump(to_jsonable_python(document), sys.stdout, indent=2)
    click.echo()


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut or wrapped, so that ids can be copied and lines can be grepped."""
    lines = [headings, *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            click.style(cell, bold=line is headings, fg=COLOURS.get(cell) if heading == "STATUS" else None)
            + " " * (width - cell_len(cell))
            for heading, cell, width in zip(headings, line, widths, strict=True)
        )
        click.echo("  ".join(cells).rstrip())


def say_facts(facts: Mapping[str, object]) -> None:
    """A line for each fact that has a value."""
    known = {name: value for name, value in facts.items() if value not in (None, "")}
    width = max(map(len, known), default=0)
    for name, value in known.items():
        say(f"{name:<{width}}  {value}")


def number(value: float | None) -> str:
    """Three or more significant digits, for returns of -0.043 and of 3,340 alike."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
