"""Map an app to its sandbox namespace, and a namespace back to its app."""

import hashlib

from threadyard.specs.agentapp import AgentAppSpec
from threadyard_operator.control import labels
from threadyard_operator.control.objects import App, Resource

# Of each object that a sandbox namespace has one of.
OBJECT_NAME = "threadyard"


def sandbox_namespace(app: App) -> str | None:
    if not isinstance(app.spec, AgentAppSpec):
        return app.status.sandbox_namespace
    # The hash keeps a-b/c and a/b-c apart.
    suffix = hashlib.sha256(app_key(app).encode()).hexdigest()[:10]
    return app.spec.sandbox.namespace or f"{f'{app.namespace}-{app.name}'[:42].rstrip('-')}-sandboxes-{suffix}"


def app_key(app: App) -> str:
    return f"{app.namespace}/{app.name}"


def app_of(namespace: Resource | None) -> tuple[str, str] | None:
    """The namespace and name of the app that a namespace is marked for."""
    if namespace is None or namespace.labels.get(labels.SANDBOXES) not in (labels.OWNED, labels.OFFERED):
        return None
    app_namespace, _, name = namespace.annotations.get(labels.APP, "").partition("/")
    return (app_namespace, name) if app_namespace and name else None


def is_marked_for(namespace: Resource | None, app: App) -> bool:
    """An app can name any namespace as its own. The namespace says whose it is."""
    return app_of(namespace) == (app.namespace, app.name)
