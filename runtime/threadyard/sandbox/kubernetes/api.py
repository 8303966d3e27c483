"""A client for one namespace's SandboxThreads and warm Pods.

It reads raw JSON, since the library's models cost 4 times the CPU.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import aiohttp
from kubernetes_asyncio.client import ApiClient, Configuration
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from threadyard.sandbox.protocol import SandboxUnavailable
from threadyard.specs.base import JsonObject
from threadyard.specs.sandboxthread import FREE_PODS, SandboxThreadSpec, SandboxThreadStatus
from threadyard.specs.status import API_VERSION
from threadyard.specs.units import Retention, Time

_REQUEST_SECONDS = 10
# A watch that has gone quiet is then replaced.
_WATCH_SECONDS = 30
# Longer, since each watch begins with the whole pool.
_POOL_WATCH_SECONDS = 300


class ApiUnavailable(Exception):
    """The request may succeed if it is made again. The message is the cause, as a clause."""


class Conflict(ApiUnavailable):
    """Someone else wrote first."""


class _Part(BaseModel):
    """Only what the runtime reads, since the operator may be newer than it."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class _Metadata(_Part):
    name: str
    generation: int
    resource_version: str
    annotations: dict[str, str] = Field(default_factory=dict)


class _Spec(_Part):
    active_until: Time | None = None
    retention: Retention | None = None


class SandboxThread(_Part):
    metadata: _Metadata
    spec: _Spec
    status: SandboxThreadStatus = Field(default_factory=SandboxThreadStatus)


class _PodMetadata(_Part):
    name: str
    creation_timestamp: str
    deletion_timestamp: str | None = None


class _ContainerStatus(_Part):
    name: str
    ready: bool = False
    id: str | None = Field(default=None, alias="containerID")


class _PodStatus(_Part):
    container_statuses: tuple[_ContainerStatus, ...] = ()


class Pod(_Part):
    metadata: _PodMetadata
    status: _PodStatus = _PodStatus()

    def ready_container(self, name: str) -> str | None:
        """Its id, unless it is not ready or the Pod is being deleted."""
        found = (each.id for each in self.status.container_statuses if each.name == name and each.ready)
        return None if self.metadata.deletion_timestamp else next(found, None)


class SandboxThreadApi:
    def __init__(self, configuration: Configuration, namespace: str) -> None:
        self._client = ApiClient(configuration)
        self._namespace = namespace
        self._threads = f"/apis/{API_VERSION}/namespaces/{namespace}/sandboxthreads"

    async def aclose(self) -> None:
        await self._client.close()

    async def get(self, name: str) -> SandboxThread | None:
        return await self._call("GET", f"/{name}")

    async def create(self, name: str, spec: SandboxThreadSpec) -> SandboxThread:
        body = {"apiVersion": API_VERSION, "kind": "SandboxThread", "metadata": {"name": name}, "spec": spec.wire()}
        if (created := await self._call("POST", "", body)) is None:
            raise SandboxUnavailable(
                f"The sandbox could not be created: namespace {self._namespace} or the SandboxThread CRD is missing."
            )
        return created

    async def patch(
        self, name: str, spec: JsonObject, resource_version: str | None = None, annotations: JsonObject | None = None
    ) -> SandboxThread | None:
        metadata = {"resourceVersion": resource_version, "annotations": annotations}
        given = {key: value for key, value in metadata.items() if value}
        return await self._call("PATCH", f"/{name}", {"spec": spec, "metadata": given})

    async def annotate(self, name: str, key: str, value: str) -> SandboxThread | None:
        return await self._call("PATCH", f"/{name}", {"metadata": {"annotations": {key: value}}})

    async def remove_annotation(self, name: str, key: str, value: str) -> None:
        """Raises SandboxUnavailable if the annotation no longer has that value."""
        path = f"/metadata/annotations/{key.replace('/', '~1')}"
        steps = [{"op": "test", "path": path, "value": value}, {"op": "remove", "path": path}]
        await self._call("PATCH", f"/{name}", steps)

    async def changes(self, thread: SandboxThread) -> AsyncGenerator[SandboxThread]:
        """Each later version. It ends when the object is deleted or the watch lapses: read the object again then."""
        query = {
            "watch": "true",
            "fieldSelector": f"metadata.name={thread.metadata.name}",
            "resourceVersion": thread.metadata.resource_version,
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        async with self._response("GET", self._threads, None, query, _WATCH_SECONDS + _REQUEST_SECONDS) as response:
            if not response.ok:
                return
            async for line in response.content:
                if not line.endswith(b"\n") or (event := json.loads(line))["type"] not in ("ADDED", "MODIFIED"):
                    return
                yield SandboxThread.model_validate(event["object"])

    async def free_pods(self) -> AsyncGenerator[tuple[Pod, bool]]:
        """Each Pod that no thread has, and then each change, with whether it is still such a Pod. It lapses in time."""
        query = {"watch": "true", "labelSelector": FREE_PODS, "timeoutSeconds": str(_POOL_WATCH_SECONDS)}
        path, rest = f"/api/v1/namespaces/{self._namespace}/pods", b""
        async with self._response("GET", path, None, query, _POOL_WATCH_SECONDS + _REQUEST_SECONDS) as response:
            if not response.ok:
                return
            # A Pod may be longer than the longest line that aiohttp reads.
            async for data in response.content.iter_any():
                *lines, rest = (rest + data).split(b"\n")
                for event in map(json.loads, lines):
                    if event["type"] not in ("ADDED", "MODIFIED", "DELETED"):
                        return
                    yield Pod.model_validate(event["object"]), event["type"] != "DELETED"

    async def _call(self, method: str, path: str, body: object = None) -> SandboxThread | None:
        async with self._response(method, self._threads + path, body, {}, _REQUEST_SECONDS) as response:
            return SandboxThread.model_validate_json(await response.read()) if response.ok else None

    @asynccontextmanager
    async def _response(
        self, method: str, path: str, body: object, query: dict[str, str], seconds: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A response that succeeded, or says that the object is missing."""
        client: Any = self._client
        patch_type = "application/json-patch+json" if isinstance(body, list) else "application/merge-patch+json"
        content_type = patch_type if method == "PATCH" else "application/json"
        try:
            response = await client.call_api(
                path,
                method,
                query_params=list(query.items()),
                header_params={"Content-Type": content_type, "Accept": "application/json"},
                body=body,
                auth_settings=["BearerToken"],
                _preload_content=False,
                _request_timeout=aiohttp.ClientTimeout(total=seconds),
            )
            async with response:
                if not response.ok and response.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                    raise _refusal(response.status, await _message(response))
                yield response
        except (aiohttp.ClientError, OSError) as error:
            raise ApiUnavailable(f"the Kubernetes API did not answer ({str(error) or 'timed out'})") from error


async def _message(response: aiohttp.ClientResponse) -> str:
    if response.content_type == "application/json":
        return str((await response.json()).get("message"))
    return (await response.text(errors="replace"))[:500]


def _refusal(status: int, message: str) -> Exception:
    if status == HTTPStatus.CONFLICT:
        return Conflict(message)
    if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
        return SandboxUnavailable(f"Kubernetes refused the sandbox: {message}")
    # 401 and 403 too: a token is renewed, and an API server that is starting has not loaded its roles yet.
    return ApiUnavailable(f"the Kubernetes API answered {status} ({message})")


class Backoff:
    def __init__(self) -> None:
        self._seconds = 0.025

    def next(self) -> float:
        self._seconds = min(self._seconds * 2, 1.0)
        return self._seconds

    async def wait(self, error: Exception | None = None) -> None:
        await asyncio.sleep(0.005 if isinstance(error, Conflict) else self.next())
