"""Routes declared by their signatures, which give both the validation and the OpenAPI document.

A view may take `query` and `body`, each annotated with a model, `idempotency_key`, and a bundle as `upload`.
It returns a model, which is sent as JSON, or a Response, or None.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from flask import Response, request
from pydantic import BaseModel, ConfigDict

from reinforced.resources import Right
from reinforced.spec.validation import SpecError, parse
from reinforced_api import auth
from reinforced_api.bodies import read_json
from reinforced_api.uploads import read_bundle

View = TypeVar("View", bound=Callable[..., BaseModel | Response | None])

IDEMPOTENCY_KEY = r"^[ -~]{1,200}$"


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class SharedAnswer(BaseModel):
    """A large answer that many requests get. They all send the same bytes."""

    @cached_property
    def encoded(self) -> bytes:
        return self.model_dump_json().encode()


@dataclass(frozen=True)
class Endpoint:
    method: str
    rule: str
    view: Callable[..., Any]
    status: int
    needs: Sequence[Right]
    media_types: Sequence[str]
    errors: Sequence[int]
    location: str | None

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.view)

    def answer(self, **arguments: Any) -> Response:
        if self.needs:
            auth.require(*self.needs)
        if "query" in self.hints:
            arguments["query"] = parse(self.hints["query"], _query_string())
        if "idempotency_key" in self.hints:
            arguments["idempotency_key"] = _idempotency_key()
        if "body" in self.hints:
            arguments["body"] = parse(self.hints["body"], read_json())
        if "upload" in self.hints:
            arguments["upload"] = read_bundle()
        result = self.view(**arguments)
        if isinstance(result, Response):
            return result
        if result is None:
            return Response(status=self.status)
        body = result.encoded if isinstance(result, SharedAnswer) else result.model_dump_json()
        response = Response(body, self.status, content_type="application/json")
        if self.location:
            response.location = self.location.format_map(vars(result))
        return response


class Routes:
    """The endpoints of one resource."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.endpoints: list[Endpoint] = []

    def __call__(
        self,
        route: str,
        status: int = 200,
        *,
        needs: Sequence[Right] = (),
        media_types: Sequence[str] = (),
        errors: Sequence[int] = (),
        location: str | None = None,
    ) -> Callable[[View], View]:
        """Any one of the rights in `needs` will do. Without them, GET needs `read` and the rest `train`.

        `errors` lists only those that the route and the signature do not imply.
        """

        def declare(view: View) -> View:
            method, rule = route.split()
            usual: Right = "read" if method == "GET" else "train"
            rights = (needs or [usual]) if auth.guards(rule) else ()
            self.endpoints.append(Endpoint(method, rule, view, status, rights, media_types, errors, location))
            return view

        return declare


def _query_string() -> dict[str, str]:
    for name, values in request.args.lists():
        if len(values) > 1:
            raise SpecError.at(name, values, "is given more than once; keep one")
    return request.args.to_dict()


def _idempotency_key() -> str | None:
    key = request.headers.get("Idempotency-Key")
    if key is not None and not re.match(IDEMPOTENCY_KEY, key):
        raise SpecError.at("Idempotency-Key", key, "should be 1 to 200 printable ASCII characters")
    return key
