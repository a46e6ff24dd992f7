"""What is wrong with a request: the field, the bad value and the fix."""

import difflib
from collections.abc import Iterable
from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, field_validator

M = TypeVar("M", bound=BaseModel)

MAX_FAULTS = 20
MAX_ECHO = 200


class Fault(BaseModel):
    field: str
    value: Any = None
    message: str
    traceback: str | None = Field(None, exclude_if=lambda text: text is None)
    """Where the environment's code raised."""

    @field_validator("value")
    @classmethod
    def _printable(cls, value: Any) -> Any:
        """Echo small values as they came and the rest as text, since JSON cannot hold NaN."""
        if value is None or (isinstance(value, int | float) and abs(value) < 1e300):
            return value
        return str(value)[:MAX_ECHO].encode(errors="replace").decode()

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class SpecError(ValueError):
    """A request that cannot be run as it stands."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)[:MAX_FAULTS]
        super().__init__("; ".join(map(str, self.faults)))

    @classmethod
    def at(cls, field: str, value: Any, message: str) -> Self:
        return cls([Fault(field=field, value=value, message=message)])


def refuse(faults: Iterable[Fault]) -> None:
    if found := list(faults):
        raise SpecError(found)


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest choice as a question, or else the first few of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    if near := difflib.get_close_matches(word[:MAX_ECHO].lower(), by_lower, n=1):
        return f"did you mean {by_lower[near[0]]}?"
    names = list(by_lower.values())
    return f"choose from {', '.join(names[:25])}{', ...' * (len(names) > 25)}" if names else "there are none"


def parse(model: type[M], document: Any) -> M:
    """Validate a JSON document, or raise a SpecError that names each fault."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        faults = []
        for detail in error.errors(include_url=False)[:MAX_FAULTS]:
            field = ".".join(map(str, detail["loc"]))[:MAX_ECHO]
            message = _PLAINER.get(detail["type"], detail["msg"].removeprefix("Value error, "))
            if detail["type"] == "extra_forbidden":
                message = f"unknown field; {_suggest_field(field, model)}"
            value = None if detail["type"] == "missing" else detail["input"]
            faults.append(Fault(field=field, value=value, message=message))
        raise SpecError(faults) from None


def field_paths(model: type[BaseModel], prefix: str = "") -> list[str]:
    """Every dotted path into a model, such as `stop` and `stop.max_steps`."""
    paths = []
    for name, field in model.model_fields.items():
        paths.append(prefix + name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            paths += field_paths(field.annotation, f"{prefix}{name}.")
    return paths


def _suggest_field(path: str, model: type[BaseModel]) -> str:
    """Look through every section, because a field is as often misplaced as misspelt."""
    section, _, name = path.rpartition(".")
    paths = field_paths(model)
    siblings = [other for other in paths if other.rpartition(".")[0] == section]
    by_name = {other.rpartition(".")[2]: other for other in [*paths, *siblings]}
    if near := difflib.get_close_matches(_NICKNAMES.get(name.lower(), name.lower()), by_name, n=1):
        return f"did you mean {by_name[near[0]]}?"
    return suggest("", siblings)


# What other libraries call our fields, where the spelling gives no hint.
_NICKNAMES = {
    "lr": "learning_rate",
    "alpha": "learning_rate",
    "discount": "gamma",
    "discount_factor": "gamma",
    "environment": "env",
    "net_arch": "hidden_sizes",
    "total_timesteps": "max_steps",
    "batch_size": "steps_per_update",
}

# Where pydantic would quote a class name or a regular expression.
_PLAINER = {
    "model_type": "Input should be an object",
    "string_pattern_mismatch": "Text should hold no line breaks or other control characters",
}
