"""The OpenAPI document, generated from the routes and their models."""

import json
import re
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ConfigDict, RootModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse

from agent.records.ledger import Entry
from api.addresses import PREFIX
from api.endpoints import Endpoint
from api.routes import ENDPOINTS
from api.schemas import Problem
from api.services import Services

Json = dict[str, Any]

# Generated clients name their classes after components, so a component keeps the name it was released under.
_RELEASED_NAMES = {"RunOpened": "agent__ledger__RunOpened", "AcceptedRun": "api__schemas__RunOpened"}


class StreamEntry(RootModel):  # type: ignore[type-arg]  # a subscript would build its schema on import
    """A line of a run's stream. Lines of the kinds `keep-alive` and `delta` come between them, with no `seq`."""

    model_config = ConfigDict(defer_build=True)
    root: Entry


def install(app: Starlette, services: Services) -> None:
    async def serve(request: Request) -> JSONResponse:
        return JSONResponse(openapi_document())

    for path in ("/openapi.json", f"{PREFIX}/openapi.json"):
        app.router.add_route(path, serve)


@cache
def openapi_document() -> Json:
    models: list[type[BaseModel]] = [Problem, StreamEntry]
    models += [model for endpoint in ENDPOINTS for model in (endpoint.body, endpoint.response) if model]
    mode: JsonSchemaMode = "validation"
    references, definitions = models_json_schema(
        [(model, mode) for model in dict.fromkeys(models)], ref_template="#/components/schemas/{model}"
    )
    schemas = {model: reference for (model, _), reference in references.items()}
    paths: dict[str, Json] = {}
    for endpoint in ENDPOINTS:
        paths.setdefault(PREFIX + endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    components = {_RELEASED_NAMES.get(name, name): schema for name, schema in definitions["$defs"].items()}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "dbsleuth", "version": version("dbsleuth")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
    text = json.dumps(document)
    for name, released in _RELEASED_NAMES.items():
        text = text.replace(f'"#/components/schemas/{name}"', f'"#/components/schemas/{released}"')
    return dict(json.loads(text))


def _operation(endpoint: Endpoint, schemas: dict[Any, Json]) -> Json:
    def as_json(model: type[BaseModel]) -> Json:
        return {"application/json": {"schema": schemas[model]}}

    def parameter(name: str, place: str, **more: object) -> Json:
        return {"name": name, "in": place, "schema": {"type": "string"}, **more}

    parameters = [parameter(name, "path", required=True) for name in re.findall(r"\{(\w+)", endpoint.path)]
    parameters += [parameter(name, "query", description=meaning) for name, meaning in endpoint.query.items()]
    parameters += [parameter(name, "header", description=meaning) for name, meaning in endpoint.headers.items()]
    content = as_json(endpoint.response) if endpoint.response else {kind: {} for kind in endpoint.media_types}
    return {
        "operationId": f"{endpoint.handler.__module__.rpartition('.')[2]}_{endpoint.handler.__name__}",
        "summary": endpoint.summary,
        "parameters": parameters,
        "responses": {
            str(endpoint.status): {"description": endpoint.summary, "content": content},
            "default": {"description": "What went wrong, and what to do", "content": as_json(Problem)},
        },
    } | ({"requestBody": {"required": True, "content": as_json(endpoint.body)}} if endpoint.body else {})
