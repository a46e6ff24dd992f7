"""The OpenAPI document, made from the endpoints' signatures."""

import inspect
import re
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from reinforced.resources import JobChanges, Problem, SweepRequest, TokenRequest
from reinforced.spec import Evaluation, Hyperparameters, Spec, Stop
from reinforced_api import auth, problems
from reinforced_api.endpoints import IDEMPOTENCY_KEY, Endpoint, Routes

Json = dict[str, Any]

_VARIABLE = re.compile(r"<(\w+)>")

_EXAMPLES: dict[type[BaseModel], Json] = {
    Spec: {"env": "CartPole-v1", "name": "first try", "stop": {"max_steps": 50_000}},
    JobChanges: {"name": "the one to ship", "pinned": True},
    TokenRequest: {"name": "nightly", "rights": ["train", "code"]},
    SweepRequest: {
        "base": {"env": "CartPole-v1", "stop": {"max_steps": 50_000}},
        "grid": {"hyperparameters.gamma": [0.9, 0.99]},
        "seeds": [1, 2, 3],
    },
}
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": {"type": "array", "items": _FILE}}}
_UPLOAD = {"application/zip": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}}
_ABOUT_DEFAULTS = (
    "Defaults depend on the environment, on `preset` or `from_job`, and on the other fields. "
    "`POST /v1/jobs/dry-run` shows the values that a request would get."
)
_ABOUT_TOKEN = (
    "Every `/v1` route needs a token. `reinforced token` prints the shared one where the service runs, "
    "and a compose stack has it in `.env`. It has the rights `read` and `train`."
)


def document(resources: Sequence[Routes]) -> Json:
    endpoints = [(routes.tag, endpoint) for routes in resources for endpoint in routes.endpoints]
    hints = [endpoint.hints.get(role) for _, endpoint in endpoints for role in ("body", "return")]
    models = [
        hint
        for hint in dict.fromkeys([Problem, *hints])
        if inspect.isclass(hint) and issubclass(hint, BaseModel)
    ]
    references, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    by_model: dict[type[BaseModel], Json] = {model: references[model, "validation"] for model in models}
    for model in (Spec, Hyperparameters, Stop, Evaluation):
        _withhold_defaults(schemas["$defs"][model.__name__])
    paths: dict[str, Json] = {}
    for tag, endpoint in endpoints:
        path = paths.setdefault(_VARIABLE.sub(r"{\1}", endpoint.rule), {})
        path[endpoint.method.lower()] = {"tags": [tag]} | _operation(endpoint, by_model)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "reinforced",
            "version": version("reinforced"),
            "summary": "POST a job, poll it, download the policy.",
        },
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": _ABOUT_TOKEN}},
        },
    }


def _withhold_defaults(schema: Json) -> None:
    """The models hold only the general defaults. A client that sent them would override the tuned ones."""
    schema["description"] += f"\n\n{_ABOUT_DEFAULTS}"
    for field in schema["properties"].values():
        field.pop("default", None)


def _operation(endpoint: Endpoint, schemas: dict[type[BaseModel], Json]) -> Json:
    summary, _, description = inspect.cleandoc(endpoint.view.__doc__ or "").partition("\n\n")
    success: Json = {"description": HTTPStatus(endpoint.status).phrase}
    if returned := schemas.get(endpoint.hints["return"]):
        success["content"] = {"application/json": {"schema": returned}}
    elif endpoint.media_types:
        success["content"] = {media_type: {} for media_type in endpoint.media_types}
    if endpoint.location:
        success["headers"] = {"Location": {"required": True, "schema": {"type": "string"}}}
    failure = {problems.MEDIA_TYPE: {"schema": schemas[Problem]}}
    failures = {
        str(status): {"description": HTTPStatus(status).phrase, "content": failure}
        for status in sorted(set(_errors(endpoint)))
    }
    operation: Json = {
        "operationId": endpoint.view.__name__,
        "summary": summary,
        "description": description,
        "parameters": list(_parameters(endpoint)),
        "responses": {str(endpoint.status): success} | failures,
        "security": [{"token": [right]} for right in endpoint.needs],
    }
    if body := endpoint.hints.get("body"):
        operation["requestBody"] = {
            "required": True,
            "content": {"application/json": {"schema": schemas[body], "example": _EXAMPLES[body]}},
        }
    if "upload" in endpoint.hints:
        operation["requestBody"] = {"required": True, "content": _UPLOAD}
    return operation


def _errors(endpoint: Endpoint) -> Iterator[int]:
    yield from endpoint.errors
    if auth.guards(endpoint.rule):
        yield from (401, 403, 503)
    if _VARIABLE.search(endpoint.rule):
        yield 404
    if "query" in endpoint.hints:
        yield 422
    if endpoint.hints.keys() & {"body", "upload"}:
        yield from (400, 413, 422)


def _parameters(endpoint: Endpoint) -> Iterator[Json]:
    for name in _VARIABLE.findall(endpoint.rule):
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    if query := endpoint.hints.get("query"):
        for name, field in query.model_json_schema()["properties"].items():
            # A query string has no null: an optional parameter is simply left out.
            schema = {
                key: value for key, value in field.get("anyOf", [field])[0].items() if value is not None
            }
            about = {
                "description": field.get("description", ""),
                "required": query.model_fields[name].is_required(),
            }
            yield {"name": name, "in": "query", "schema": schema} | about
    if "idempotency_key" in endpoint.hints:
        yield {
            "name": "Idempotency-Key",
            "in": "header",
            "description": "Sending the same key and body again answers with what the first one created.",
            "schema": {"type": "string", "pattern": IDEMPOTENCY_KEY},
        }
