"""The operator's process, which kopf runs. Every replica keeps a cache, and the Lease's holder reconciles."""

import asyncio
import gc
import json
import logging
import os
import sys
from pathlib import Path

import kopf
from kubernetes_asyncio import client, config
from prometheus_client import start_http_server
from pydantic import ValidationError
from pythonjsonlogger.json import JsonFormatter
from yarl import URL

from threadyard.specs.base import problems
from threadyard_operator.control.api import Api
from threadyard_operator.control.cache import Cache
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.lease import Lease
from threadyard_operator.control.metrics import Metrics
from threadyard_operator.control.settings import Settings
from threadyard_operator.control.watches import Watches
from threadyard_operator.controller import Controller
from threadyard_operator.egress.directory import Directory

_HEALTH_PORT, _METRICS_PORT = 8080, 9090
log = logging.getLogger("threadyard_operator")


def load_settings() -> Settings:
    values = json.loads(os.environ["THREADYARD_OPERATOR"])
    # The kubelet gives sandboxes the resolver that it gave us, which may be a node's cache rather than a Pod.
    lines = (line.split() for line in Path("/etc/resolv.conf").read_text().splitlines())
    values["network"]["resolvers"] = values["network"]["resolvers"] or [
        words[1] for words in lines if words[:1] == ["nameserver"]
    ]
    return Settings.model_validate(values | {"anyAddress": "::" if ":" in os.environ["POD_IP"] else "0.0.0.0"})


async def lead(cluster: Cluster, lease: Lease, settings: Settings, metrics: Metrics) -> None:
    watches, directory = Watches(cluster), Directory(cluster)

    async def serve() -> None:
        # Its port is the Pod's readiness, so a rollout keeps the old replica until this one's cache is full.
        await watches.listed()
        await directory.serve(settings.any_address)

    # The last leader's writes must all be in the cache. They are in lists that start after the Lease is won.
    is_standby = not await lease.attempt()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(watches.run())
        tasks.create_task(serve())
        if is_standby:
            await lease.acquire()
        tasks.create_task(lease.keep())
        await (watches.catch_up() if is_standby else watches.listed())
        tasks.create_task(Controller(cluster, settings, metrics).queue.run())
        # A full collection need not walk what is cached now. Each object is still freed once it is replaced.
        gc.freeze()
        metrics.leader.set(1)
        log.info("reconciling")


async def operate(settings: Settings) -> None:
    config.load_incluster_config()
    metrics = Metrics()
    start_http_server(_METRICS_PORT, settings.any_address, registry=metrics.registry)
    # The Lease has a connection of its own, so that a pool full of dead ones cannot use up its deadline.
    async with client.ApiClient() as api_client, client.ApiClient() as lease_client:
        cluster = Cluster(Api(api_client), Cache())
        registry = kopf.OperatorRegistry()
        lease = Lease(Api(lease_client), settings.namespace, settings.name, os.environ["POD_ID"])
        kopf.on.login(registry=registry)(kopf.login_via_async_client)
        leading = asyncio.create_task(lead(cluster, lease, settings, metrics))
        leading.add_done_callback(_exit_at_once)

        @kopf.on.cleanup(registry=registry)
        async def step_down(**_: object) -> None:
            leading.cancel()
            await asyncio.wait([leading])
            await lease.release()

        health = URL.build(scheme="http", host=settings.any_address, port=_HEALTH_PORT, path="/healthz")
        await kopf.operator(
            registry=registry,
            settings=_kopf_settings(),
            standalone=True,
            clusterwide=True,
            liveness_endpoint=str(health),
        )


def _kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.networking.error_backoffs = [1] * 60
    return settings


def _exit_at_once(leading: asyncio.Task[None]) -> None:
    """A replica that has lost the Lease has nothing to finish, and a fresh process is the surest way back."""
    if not leading.cancelled():
        log.critical("no longer leading", exc_info=leading.exception())
        os._exit(1)


def main() -> None:
    handler, names = logging.StreamHandler(), {"levelname": "level", "name": "logger", "exc_info": "exception"}
    handler.setFormatter(JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("aiohttp.access").setLevel(logging.WARNING)
    try:
        settings = load_settings()
    except ValidationError as error:
        sys.exit("The chart's values are not valid:\n" + "\n".join(problems(error)))
    asyncio.run(operate(settings))
