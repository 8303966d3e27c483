"""The router of all the endpoints under /admin."""

from fastapi import APIRouter

from threadyard.server.admin import grants, subjects, threads

router = APIRouter(prefix="/admin")
for module in (threads, grants, subjects):
    router.include_router(module.router)
