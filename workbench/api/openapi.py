"""The OpenAPI description, from the list of endpoints."""

from workbench import __version__
from workbench.access.credentials import Level
from workbench.api.endpoints import ENDPOINTS, Endpoint
from workbench.api.rows import Row

_WHO = {Level.FIGURES: "Any viewer", Level.TEXT: "A viewer whose link shows text", Level.OWNER: "Only the owner"}
_JSON = "application/json"
_ERROR = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
_BYTES = {"type": "string", "format": "binary"}


def description() -> Row:
    paths: dict[str, Row] = {
        "/api/capabilities": {"get": _plain("What this server offers to the caller.", Level.FIGURES)},
        "/api/openapi.json": {"get": _plain("This description.", Level.FIGURES)},
        "/api/events": {
            "get": _plain(
                "Server-sent events: `archive` at once and at each change, and `log` for the owner.",
                Level.FIGURES,
                {"text/event-stream": {}},
            )
        },
        "/api/runs/{run_id}/report": {
            "get": _plain(
                "The report that a scheduled run made.", Level.OWNER, {"application/octet-stream": {"schema": _BYTES}}
            )
            | {"parameters": [_parameter("run_id", "path", {"type": "integer", "minimum": 0}, True)]}
        },
        "/api/hooks/{name}": {
            "post": {
                "summary": "Start a schedule's job. It takes the hook's own token or signature.",
                "security": [{}],
                "parameters": [_parameter("name", "path", {"type": "string"}, True)],
                "requestBody": {"content": {_JSON: {"schema": {}}}},
                "responses": _responses("202", {_JSON: {"schema": {"type": "object"}}}),
            }
        },
    }
    for endpoint in ENDPOINTS:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint)
    token = {"type": "http", "scheme": "bearer", "description": "The owner's token, or the end of a viewer's link."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Workbench", "version": __version__},
        "security": [{"token": []}],
        "components": {"securitySchemes": {"token": token}},
        "paths": paths,
    }


def _operation(endpoint: Endpoint) -> Row:
    operation, schema = _plain(endpoint.question.description, endpoint.level), endpoint.question.schema
    if endpoint.method == "POST":
        return operation | {
            "requestBody": {"required": bool(schema["required"]), "content": {_JSON: {"schema": schema}}}
        }
    parameters = [
        _parameter(name, "path" if name in endpoint.path_names else "query", one, name in schema["required"])
        for name, one in schema["properties"].items()
    ]
    return operation | {"parameters": parameters}


def _plain(summary: str, level: Level, content: Row | None = None) -> Row:
    responses = _responses("200", content or {_JSON: {"schema": {"type": "object"}}})
    return {"summary": summary, "description": f"{_WHO[level]} may ask.", "responses": responses}


def _responses(status: str, content: Row) -> Row:
    refusal = {"description": "What was wrong.", "content": {_JSON: {"schema": _ERROR}}}
    return {status: {"description": "The answer.", "content": content}, "default": refusal}


def _parameter(name: str, place: str, schema: Row, is_required: bool) -> Row:
    return {"name": name, "in": place, "required": is_required, "schema": schema}
