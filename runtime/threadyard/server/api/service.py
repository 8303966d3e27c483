"""The endpoints about the server itself: its probes, its routes and its OpenAPI document."""

from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from threadyard.server.auth.authorization import replica_of
from threadyard.server.auth.guard import PROBES
from threadyard.server.http.encoding import Json, ResponseModel, uses_langchain_format
from threadyard.server.http.openapi import derive_document, describe

router = APIRouter()


class Health(ResponseModel):
    status: str


class Routes(ResponseModel):
    routes: list[str]


@router.get("/healthz")
async def alive() -> Health:
    """Check that the process serves."""
    return Health(status="ok")


@router.get("/readyz", openapi_extra=describe("shutting_down database_unavailable"))
async def ready(request: Request) -> Health:
    """Check that runs are taken."""
    await replica_of(request).check_ready()
    return Health(status="ready")


@router.get("/openapi.json", operation_id="describe", response_model=dict[str, Any])
async def get_document(request: Request) -> Response:
    """Read this document."""
    if (api := request.app).openapi_schema is None:
        api.openapi_schema = derive_document(api, unguarded=PROBES)
        schemas = api.openapi_schema["components"]["schemas"]
        flat, langchain = schemas.pop("FlatMessage"), schemas.pop("LangChainMessage")
        schemas["Message"] = langchain if uses_langchain_format() else flat
    return Json({**api.openapi_schema, "servers": [{"url": quote(request.scope.get("root_path") or "/")}]})


@router.get("/routes")
async def list_routes(request: Request) -> Routes:
    """The keys that runs can name."""
    return Routes(routes=list(replica_of(request).services.programs))
