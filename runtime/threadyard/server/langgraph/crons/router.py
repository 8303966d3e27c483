"""The router of the crons' endpoints."""

from fastapi import APIRouter

from threadyard.server.langgraph.crons import records, search

router = APIRouter()
for module in (search, records):
    router.include_router(module.router)
