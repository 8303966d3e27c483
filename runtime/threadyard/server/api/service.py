"""The endpoints about the server itself: its probes, its routes and its OpenAPI document."""

import asyncio
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Request, Response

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
    api = request.app
    # FastAPI's caches fail two threads that derive it at once.
    async with api.state.documenting:
        if api.openapi_schema is None:
            # It takes half a second, for which every stream would stand still.
            api.openapi_schema = await asyncio.to_thread(_document, api)
    return Json({**api.openapi_schema, "servers": [{"url": quote(request.scope.get("root_path") or "/")}]})


def _document(api: FastAPI) -> dict[str, Any]:
    document = derive_document(api, unguarded=PROBES)
    schemas = document["components"]["schemas"]
    flat, langchain = schemas.pop("FlatMessage"), schemas.pop("LangChainMessage")
    schemas["Message"] = langchain if uses_langchain_format() else flat
    return document


@router.get("/routes")
async def list_routes(request: Request) -> Routes:
    """The keys that runs can name."""
    return Routes(routes=list(replica_of(request).services.programs))
