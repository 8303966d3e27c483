"""Tell an app's egress proxy which sandbox has which address, so that the proxy needs no right in the cluster.

Every replica answers, from its cache. A proxy is known by its own address, and hears only of its app's sandboxes.
"""

from aiohttp import web

from threadyard_operator.control import kinds, labels
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.objects import Manifest, Pod
from threadyard_operator.control.settings import Settings
from threadyard_operator.namespaces import naming

PORT = 8081


def url(settings: Settings) -> str:
    return f"http://{settings.name}.{settings.namespace}.svc:{PORT}/sandboxes"


def _holds_its_address(pod: Pod) -> bool:
    # A Pod that has ended still shows an address, which another may have by now.
    return pod.address is not None and pod.phase in ("Pending", "Running")


class Directory:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        pods = cluster[kinds.PODS]
        self._at = pods.index(lambda pod: pod.address if _holds_its_address(pod) else None)
        self._in = pods.index(lambda pod: pod.namespace if _holds_its_address(pod) else None)

    def sandboxes_for(self, address: str) -> dict[str, Manifest] | None:
        """By address, the sandboxes of the app whose proxy has this one. None if no proxy has it."""
        asker = max(self._at[address], key=lambda pod: pod.created_at, default=None)
        app = asker and self._cluster[kinds.APPS].get(asker.namespace, asker.labels.get(labels.EGRESS, ""))
        namespace = app and self._cluster[kinds.NAMESPACES].get("", app.status.sandbox_namespace or "")
        if not app or not namespace or not naming.is_marked_for(namespace, app):
            return None
        pods = sorted(self._in[namespace.name], key=lambda pod: pod.created_at)
        return {pod.address or "": self._describe(pod) for pod in pods}

    def _describe(self, pod: Pod) -> Manifest:
        pvc = self._cluster[kinds.PVCS].get(pod.namespace, pod.name)
        name = pvc.thread if pvc else None
        thread = self._cluster[kinds.THREADS].get(pod.namespace, name or "")
        return {"pod": pod.name, "name": name, "thread": getattr(thread and thread.spec, "thread_id", None)}

    async def serve(self, host: str) -> None:
        async def answer(request: web.Request) -> web.Response:
            if (found := self.sandboxes_for(request.remote or "")) is None:
                raise web.HTTPForbidden(text="Only an app's egress proxy may ask.")
            return web.json_response(found)

        application = web.Application()
        application.router.add_get("/sandboxes", answer)
        await (runner := web.AppRunner(application)).setup()
        await web.TCPSite(runner, host, PORT).start()
