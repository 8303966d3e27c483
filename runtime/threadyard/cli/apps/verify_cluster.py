"""Check whether a cluster can run an app. Nothing is changed."""

import os
from collections.abc import Iterator
from typing import Any

import aiohttp
from kubernetes_asyncio import config
from kubernetes_asyncio.client import ApiClient, Configuration

from threadyard.cli.apps.findings import Finding
from threadyard.errors import StartupError
from threadyard.specs.deployed import DeployedApp
from threadyard.specs.status import API_VERSION, GROUP

_INSTALL = "Install or upgrade the operator's chart: threadyard docs install."
_OF_AUTHOR = {f"agentapps.{GROUP}": "get create patch delete", "secrets": "get create", "pods/portforward": "create"}
_OF_RUNTIME = {f"sandboxthreads.{GROUP}": "get list watch create patch", "pods/exec": "get create"}


async def examine_cluster(
    context: str | None, namespace: str | None, operator: str, deployed: DeployedApp | None
) -> list[Finding]:
    """Check a cluster, as the kubeconfig's user, or inside a runtime's Pod as that runtime."""
    settings = Configuration()
    try:
        if deployed:
            config.load_incluster_config(settings)
        else:
            await config.load_kube_config(file := os.environ.get("KUBECONFIG"), context, settings)
            contexts, current = config.list_kube_config_contexts(file)
            chosen: Any = next((each for each in contexts if each["name"] == context), current)
            namespace = namespace or chosen["context"].get("namespace", "default")
        async with ApiClient(settings) as api:
            cluster = _Cluster(api)
            if deployed:
                return [
                    await cluster.crds(),
                    *await cluster.permissions(_OF_RUNTIME, deployed.sandbox.namespace, _INSTALL),
                ]
            allowed = await cluster.permissions(_OF_AUTHOR, str(namespace), "Ask for the role edit there.")
            return [await cluster.crds(), *allowed, await cluster.storage(), await cluster.enforcement(operator)]
    except config.ConfigException as error:
        raise StartupError(f"No cluster is configured: {error} Set KUBECONFIG, or give --context.") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise StartupError(f"The cluster at {settings.host} cannot be reached: {error!r}") from None


class _Cluster:
    def __init__(self, api: Any) -> None:
        self._api = api

    async def _call(self, path: str, body: object = None) -> tuple[int, Any]:
        options = {"auth_settings": ["BearerToken"], "_preload_content": False, "_request_timeout": 15}
        response = await self._api.call_api(
            path, "POST" if body else "GET", body=body, header_params={"Content-Type": "application/json"}, **options
        )
        async with response:
            if response.status == 401:
                raise StartupError("The cluster does not know your credentials. Sign in again.")
            return response.status, await response.json() if response.ok else {}

    async def crds(self) -> Finding:
        _, found = await self._call(f"/apis/{API_VERSION}")
        served = {each["name"] for each in found.get("resources", ())}
        if missing := sorted({"agentapps", "sandboxthreads"} - served):
            return Finding(
                "crds", "failed", f"the cluster does not serve {' or '.join(missing)} in {API_VERSION}. {_INSTALL}"
            )
        return Finding("crds", "passed", f"{API_VERSION} is served")

    async def permissions(self, needed: dict[str, str], namespace: str, remedy: str) -> list[Finding]:
        findings = []
        for name, verb in _pairs(needed):
            resource, _, subresource = name.partition("/")
            plural, _, group = resource.partition(".")
            asked = {
                "namespace": namespace,
                "group": group,
                "resource": plural,
                "subresource": subresource,
                "verb": verb,
            }
            review = {
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SelfSubjectAccessReview",
                "spec": {"resourceAttributes": asked},
            }
            _, answer = await self._call("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
            if not answer.get("status", {}).get("allowed"):
                findings.append(Finding("permissions", "failed", f"you may not {verb} {name} in {namespace}. {remedy}"))
        return findings or [Finding("permissions", "passed", f"you have all that is needed in {namespace}")]

    async def storage(self) -> Finding:
        status, found = await self._call("/apis/storage.k8s.io/v1/storageclasses")
        if status != 200:
            return Finding(
                "storage", "warning", "you may not list StorageClasses. Ask whether the cluster has a default one."
            )
        classes = {each["metadata"]["name"]: each["metadata"].get("annotations", {}) for each in found["items"]}
        for name, annotations in classes.items():
            if annotations.get("storageclass.kubernetes.io/is-default-class") == "true":
                return Finding("storage", "passed", f"the default StorageClass is {name}")
        if classes:
            return Finding(
                "storage",
                "warning",
                f"there is no default StorageClass. Set storageClassName to one of: {', '.join(classes)}.",
            )
        return Finding(
            "storage",
            "failed",
            "there is no StorageClass, so no workspace can be made. Install a CSI driver and a class.",
        )

    async def enforcement(self, operator: str) -> Finding:
        status, record = await self._call(f"/api/v1/namespaces/{operator}/configmaps/threadyard-canary")
        data = record.get("data", {})
        if status == 403:
            return Finding(
                "network",
                "warning",
                "you may not read the canary's verdict. See an AgentApp's NetworkPolicyEnforced condition.",
            )
        if data.get("verdict") == "enforced":
            return Finding("network", "passed", f"the canary saw a NetworkPolicy enforced, at {data['checkedAt']}")
        if "verdict" in data:
            return Finding(
                "network",
                "failed",
                "the canary got through a NetworkPolicy. Install a plugin that enforces them, such as Calico.",
            )
        cause = data.get("trouble") or f"Check that the operator runs in {operator}, or give --operator-namespace."
        return Finding("network", "failed", f"the canary has no verdict. {cause}")


def _pairs(needed: dict[str, str]) -> Iterator[tuple[str, str]]:
    return ((name, verb) for name, verbs in needed.items() for verb in verbs.split())
