"""Providers that act as an app's runtime does: under its ServiceAccount, in its sandbox namespace."""

import asyncio
import contextlib
from urllib.parse import urlsplit

from kubernetes_asyncio.client import Configuration

from threadyard.sandbox.kubernetes import KubernetesProvider
from threadyard.specs.deployed import DeployedSandbox


async def provider_factory(app, host=None):
    path = await app.cluster.path("ServiceAccount", f"{app.name}-runtime/token", app.namespace)
    granted = await app.cluster.request("POST", path, {"spec": {}})
    admin = app.cluster.api.configuration

    def make(**timeouts):
        token = {"BearerToken": f"Bearer {granted['status']['token']}"}
        configuration = Configuration(host=host or admin.host, api_key=token, ssl_ca_cert=admin.ssl_ca_cert)
        defaults = {"startup_timeout": "2m", "command_timeout": "2m", "idle_timeout": "10m"}
        return KubernetesProvider(configuration, DeployedSandbox(namespace=app.sandbox_ns, **defaults | timeouts))

    return make


class Relay:
    """A way to the API server that a test can cut. It listens on the server's own address, for its certificate."""

    def __init__(self, target):
        self.target, self.writers, self.refusing = urlsplit(target), [], 0

    async def __aenter__(self):
        self.server = await asyncio.start_server(self._serve, self.target.hostname, 0)
        self.url = f"https://{self.target.hostname}:{self.server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.server.close()
        self.cut(refusing=0)

    def cut(self, refusing):
        """Drops every connection, and so many of the next."""
        self.refusing = refusing
        while self.writers:
            self.writers.pop().transport.abort()

    async def _serve(self, reader, writer):
        if self.refusing:
            self.refusing -= 1
            writer.transport.abort()
            return
        far_reader, far_writer = await asyncio.open_connection(self.target.hostname, self.target.port)
        self.writers += [writer, far_writer]
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)
