"""A flag for every field of the spec, made from its schema."""

from collections.abc import Iterator
from typing import Any

import click
from click.core import ParameterSource

from reinforced.spec import Spec
from reinforced.spec.documents import merged
from reinforced_cli.documents import Document, read_assignments, read_list, read_value

Schema = dict[str, Any]

METAVARS = {"integer": "N", "number": "X", "array": "N,N,...", "string": "TEXT"}


class SpecOption(click.Option):
    """Sets one field. It has no default: what is left out gets the environment's tuned value."""

    def __init__(self, path: str, schema: Schema) -> None:
        section, _, field = path.rpartition(".")
        form = schema.get("anyOf", [schema])[0]
        self.path, self.section, self.kind = path, section or "job", form["type"]
        self.nullable = {"type": "null"} in schema.get("anyOf", [])
        # Without their section, its `seed` and `episodes` would be ambiguous.
        name = f"evaluation_{field}" if section == "evaluation" else field
        flag = name.replace("_", "-")
        options: dict[str, Any] = {"help": schema["description"], "metavar": METAVARS.get(self.kind)}
        if path == "code":
            options |= {
                "metavar": "PATH",
                "help": "The file or folder that holds the environment, or a bundle's SHA-256.",
            }
        elif self.kind == "boolean":
            flag = f"{flag}/--no-{flag}"
        elif "enum" in form:
            options["metavar"] = f"[{'|'.join(form['enum'])}]"
        elif self.kind == "object" or form.get("items", {}).get("type") == "string":
            flag = flag.removesuffix("s")
            metavar = "NAME=VALUE" if self.kind == "object" else "TEXT"
            options = {"help": f"{schema['description']} Repeatable.", "metavar": metavar, "multiple": True}
        super().__init__([name, f"--{flag}"], **options)

    def read(self, given: Any) -> Any:
        if self.kind == "object":
            return read_assignments(given)
        if self.multiple:
            return list(given)
        if self.kind == "boolean":
            return given
        if self.nullable and given.lower() in ("none", "null"):
            return None
        if self.kind == "array":
            items = read_list(given)
            return items[0] if "[" in given and len(items) == 1 else items
        return given if self.kind == "string" else read_value(given)


class SpecCommand(click.Command):
    """A command with all the spec's flags. Its callback gets those that were given as one `flagged` spec."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += OPTIONS

    def invoke(self, ctx: click.Context) -> Any:
        flagged: Document = {}
        for option in OPTIONS:
            given = ctx.params.pop(str(option.name))
            if ctx.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE:
                try:
                    value = option.read(given)
                except ValueError as error:
                    raise click.BadParameter(str(error), ctx, option) from None
                for name in reversed(option.path.split(".")):
                    value = {name: value}
                flagged = merged(flagged, value)
        ctx.params["flagged"] = flagged
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                section = param.section if isinstance(param, SpecOption) else "options"
                sections.setdefault(section, []).append(record)
        for section, records in sections.items():
            with formatter.section(section.capitalize()):
                formatter.write_dl(records)


def field_path(name: str) -> str:
    """The dotted path for a flag's name, such as `learning-rate`. The service judges any other name."""
    return next((option.path for option in OPTIONS if option.name == name.replace("-", "_")), name)


def _options() -> Iterator[SpecOption]:
    schema = Spec.model_json_schema()
    for name, field in schema["properties"].items():
        if "$ref" in field:
            section = schema["$defs"][field["$ref"].rpartition("/")[2]]["properties"]
            yield from (SpecOption(f"{name}.{key}", inner) for key, inner in section.items())
        elif name != "env":
            yield SpecOption(name, field)


OPTIONS = list(_options())
