"""Export metrics and spans from a process that is Threadyard's own."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from opentelemetry import trace
from prometheus_client import ProcessCollector, disable_created_metrics, start_http_server

from threadyard.errors import StartupError
from threadyard.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


def serve_metrics(metrics: Metrics, address: str, port: int) -> None:
    """Serve metrics on a port of their own, so that no Ingress exposes them and no scraper needs the app's token."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ProcessCollector(registry=metrics.registry)
    try:
        server, _ = start_http_server(port, address, metrics.registry)
    except OSError as error:
        raise StartupError(
            f"Cannot listen on port {port}: {error}. Choose another --metrics-port.", code="port_unavailable"
        ) from error
    log.info("Metrics are at port %d", server.server_port)


@contextmanager
def exporting_spans(service: str) -> Iterator[None]:
    """Export spans over OTLP, if OpenTelemetry's standard variables name an endpoint."""
    if not _wants_export():
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(
        resource=Resource.create({"service.name": service}).merge(OTELResourceDetector().detect())
    )
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


def _wants_export() -> bool:
    """Whether spans should be exported.

    What stands in the way is only logged: a cluster may put these variables into every Pod.
    """
    if not _otlp("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER", "").strip() not in ("", "otlp"):
        return False
    # The app's own code, or an agent around it, has set up a provider.
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return False
    if (protocol := _otlp("PROTOCOL")) not in ("", "http/protobuf"):
        log.warning("No traces are sent: the OTLP protocol is %r. Set it to http/protobuf, on port 4318.", protocol)
        return False
    if not (find_spec("opentelemetry.exporter") and find_spec("opentelemetry.exporter.otlp.proto.http")):
        log.warning("No traces are sent without the otel extra. In Threadyard's source, run: pip install '.[otel]'")
        return False
    return True


def _otlp(setting: str) -> str:
    names = (f"OTEL_EXPORTER_OTLP_TRACES_{setting}", f"OTEL_EXPORTER_OTLP_{setting}")
    return (os.environ.get(names[0]) or os.environ.get(names[1], "")).strip()
