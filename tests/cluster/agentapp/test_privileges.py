"""What the operator's and a runtime's ServiceAccounts may do, asked of the API server as each."""

import pytest

from tests.cluster.client import ApiError
from tests.cluster.images import BUSYBOX_IMAGE

OPERATOR = "system:serviceaccount:threadyard-system:threadyard"
OURS = {"app.kubernetes.io/managed-by": "threadyard"}
POD = {"automountServiceAccountToken": False, "containers": [{"name": "c", "image": BUSYBOX_IMAGE}]}


async def may(cluster, user, verb, resource, namespace, group=""):
    resource, _, subresource = resource.partition("/")
    asked = {"verb": verb, "resource": resource, "subresource": subresource, "namespace": namespace, "group": group}
    review = {"spec": {"user": user, "resourceAttributes": asked}}
    answer = await cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return answer["status"]["allowed"]


async def as_operator(cluster, method, kind, namespace, body, name=None):
    """A dry run, which passes through admission and changes nothing."""
    headers = {"Impersonate-User": OPERATOR}
    if method == "PATCH":
        headers["Content-Type"] = "application/merge-patch+json"
    return await cluster.request(method, await cluster.path(kind, name, namespace), body, {"dryRun": "All"}, headers)


async def test_the_operator_reads_no_secret_and_cannot_exec(cluster, namespace):
    assert await may(cluster, OPERATOR, "create", "secrets", namespace)
    for verb, resource in [("get", "secrets"), ("list", "secrets"), ("create", "pods/exec"), ("get", "pods/log")]:
        assert not await may(cluster, OPERATOR, verb, resource, namespace)


async def test_a_runtime_may_use_its_own_sandboxes_and_nothing_else(cluster, namespace, make_app):
    app, other = await make_app(replicas=0), await make_app("other", replicas=0)
    runtime = f"system:serviceaccount:{namespace}:coder-runtime"
    for where, allowed in [(app.sandbox_ns, True), (other.sandbox_ns, False), (namespace, False)]:
        assert await may(cluster, runtime, "create", "pods/exec", where) == allowed
        assert await may(cluster, runtime, "create", "pods/portforward", where) == allowed
        assert await may(cluster, runtime, "watch", "pods", where) == allowed
        assert await may(cluster, runtime, "create", "sandboxthreads", where, "threadyard.dev") == allowed
    for verb, resource, group in [
        ("create", "pods", ""),
        ("get", "secrets", ""),
        ("delete", "persistentvolumeclaims", ""),
        ("patch", "networkpolicies", "networking.k8s.io"),
        ("patch", "sandboxthreads/status", "threadyard.dev"),
    ]:
        assert not await may(cluster, runtime, verb, resource, app.sandbox_ns, group)


async def test_admission_confines_the_operators_role_bindings(cluster, namespace, make_app):
    app = await make_app(replicas=0)

    def binding(account):
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "threadyard-runtime"}
        subject = {"kind": "ServiceAccount", "name": account, "namespace": namespace}
        return {"metadata": {"name": "more", "labels": OURS}, "roleRef": role, "subjects": [subject]}

    await as_operator(cluster, "POST", "RoleBinding", app.sandbox_ns, binding("coder-runtime"))
    for where, account in [(namespace, "coder-runtime"), (app.sandbox_ns, "default")]:
        with pytest.raises(ApiError, match="may bind only threadyard-runtime"):
            await as_operator(cluster, "POST", "RoleBinding", where, binding(account))


async def test_admission_keeps_the_operator_to_its_own_objects(cluster, namespace):
    await cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "theirs"}}, namespace)
    ours = {"name": "x", "labels": OURS}
    mark = {"metadata": {"labels": {"threadyard.dev/sandboxes": "owned"}}}
    token = {"metadata": ours | {"annotations": {"kubernetes.io/service-account.name": "default"}}}
    owner = {"apiVersion": "threadyard.dev/v1alpha1", "kind": "AgentApp", "name": "coder", "uid": "1"}
    check = {"name": "x", "labels": OURS | {"threadyard.dev/check": "coder"}, "ownerReferences": [owner]}
    for refusal, *request in [
        ("its own ServiceAccount's", "POST", "Pod", namespace, {"metadata": check, "spec": POD}),
        ("only objects that it made", "PATCH", "ConfigMap", namespace, {"metadata": {"labels": OURS}}, "theirs"),
        ("only objects that it made", "DELETE", "ConfigMap", namespace, None, "theirs"),
        ("only its own namespaces", "PATCH", "Namespace", None, mark, namespace),
        ("only its own namespaces", "DELETE", "Namespace", None, None, namespace),
        ("only in sandbox namespaces", "POST", "Pod", namespace, {"metadata": ours, "spec": POD}),
        ("only Opaque", "POST", "Secret", namespace, token | {"type": "kubernetes.io/service-account-token"}),
        ("into the node", "POST", "Pod", "threadyard-system", {"metadata": ours, "spec": POD | {"hostPID": True}}),
    ]:
        with pytest.raises(ApiError, match=refusal):
            await as_operator(cluster, *request)
