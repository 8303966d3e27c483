"""Run the proxy. THREADYARD_EGRESS holds its configuration as JSON, and THREADYARD_EGRESS_CAS more CAs to trust."""

import asyncio
import json
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

import certifi
from mitmproxy import master, options
from mitmproxy.addons import core, errorcheck, proxyserver, tlsconfig

from threadyard_egress import heads, logs, protocols, refusals
from threadyard_egress.addon import Egress
from threadyard_egress.dialing import GuardedLoop
from threadyard_egress.directory import Directory
from threadyard_egress.rules import Rules


async def serve(config: dict[str, Any], rules: Rules, folder: Path) -> None:
    (folder / "mitmproxy-ca.pem").symlink_to(config["ca"])
    trusted = folder / "trusted.pem"
    trusted.write_text(f"{certifi.contents()}\n{os.environ.get('THREADYARD_EGRESS_CAS', '')}", "utf-8")
    proxy = master.Master(options.Options(confdir=str(folder)))
    server, latest, directory = proxyserver.Proxyserver(), refusals.Refusals(), Directory(config["directory"])
    # Only these of mitmproxy's addons, so that it has no pages, scripts, replay or DNS of its own.
    proxy.addons.add(core.Core(), errorcheck.ErrorCheck(), server, tlsconfig.TlsConfig())
    proxy.addons.add(Egress(rules, directory, latest, server))
    proxy.options.update(
        listen_host=config["address"],
        listen_port=config["port"],
        ssl_verify_upstream_trusted_ca=str(trusted),
        # A certificate that we make names the one host, whatever else the real one names.
        upstream_cert=False,
        http2=False,
        websocket=False,
    )
    await directory.start()
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    running = asyncio.create_task(proxy.run())
    refusals.application(latest).listen(config["controlPort"], config["address"])
    await asyncio.wait([running, asyncio.create_task(stopping.wait())], return_when=asyncio.FIRST_COMPLETED)
    await drain(server)
    proxy.shutdown()
    await running


async def drain(server: proxyserver.Proxyserver) -> None:
    """Take no new connection, and wait for the open ones. The kubelet ends the wait."""
    await server.servers.update([])
    while server.active_connections():  # noqa: ASYNC110 - mitmproxy has no event for it.
        await asyncio.sleep(0.1)


def main() -> None:
    logs.configure()
    heads.bound()
    protocols.relay_websockets()
    config = json.loads(os.environ["THREADYARD_EGRESS"])
    rules = Rules.parse(config)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(serve(config, rules, Path(folder)), loop_factory=lambda: GuardedLoop(rules))


main()
