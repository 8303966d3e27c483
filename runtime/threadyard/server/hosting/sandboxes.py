"""Choose and open an app's sandbox provider."""

import logging
from datetime import timedelta

from threadyard.errors import StartupError, coded
from threadyard.loading.route import App
from threadyard.sandbox.docker import DockerProvider, docker_warning
from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.occupancy import Occupancy
from threadyard.sandbox.protocol import Provider, SandboxError
from threadyard.sandbox.service import Sandboxes
from threadyard.server.settings import Settings
from threadyard.specs.deployed import DeployedApp
from threadyard.specs.setup import WorkspaceSetup
from threadyard.storage.database import Database
from threadyard.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

# A local sandbox does not sleep by itself. It counts as awake for this long after its last use.
_LOCAL_IDLE = timedelta(minutes=10)


async def open_sandboxes(app: App, settings: Settings, database: Database | None, metrics: Metrics) -> Sandboxes:
    """With no database, their use is neither limited nor recorded."""
    filesystem = app.hooks["filesystem"].filesystem if "filesystem" in app.hooks else None
    docker = app.config.sandbox.docker
    if deployed := settings.deployed:
        provider, idle = await _cluster_provider(deployed, settings.egress_url), deployed.sandbox.idle_timeout
    elif settings.serverless:
        from threadyard.sandbox.absent import AbsentProvider

        provider, idle = AbsentProvider(), _LOCAL_IDLE
    else:
        provider, idle = _local_provider(app, settings), docker.idle_timeout if docker else _LOCAL_IDLE
    per_caller = app.config.server.limits.sandboxes_per_caller
    occupancy = Occupancy(provider, database, per_caller, idle, metrics) if database else None
    limits = deployed.sandbox if deployed else app.config.sandbox
    return Sandboxes(
        provider,
        limits.command_timeout,
        app.workspace,
        filesystem,
        occupancy,
        metrics,
        max_command_timeout=limits.longest_command,
        setup=WorkspaceSetup() if deployed else app.config.sandbox,
    )


async def _cluster_provider(deployed: DeployedApp, egress_url: str | None) -> Provider:
    # The Kubernetes client is slow to import, and of no use outside a cluster.
    from threadyard.sandbox.kubernetes import KubernetesProvider

    try:
        return await KubernetesProvider.connect(deployed.sandbox, egress_url)
    except SandboxError as error:
        raise StartupError(str(error), code="sandbox_unavailable") from error


def _local_provider(app: App, settings: Settings) -> Provider:
    docker = app.config.sandbox.docker
    if docker and (warning := docker_warning(docker, has_own_provider="sandbox" in app.hooks)):
        log.warning("%s", warning)
    if (provider := configured_provider(app, settings)) is not None:
        return provider
    folder = settings.state_dir / "workspaces"
    if app.has_sandbox or app.config.server.sandbox_api.commands:
        log.warning("Workspaces are not isolated: commands run on this machine, as this user, in %s", folder)
    return LocalProvider(folder, _variables(app), app.config.sandbox.longest_command)


@coded("invalid_hook")
def configured_provider(app: App, settings: Settings) -> Provider | None:
    """The provider that the app chooses for use outside a cluster: its own, or Docker."""
    if "sandbox" in app.hooks:
        try:
            provider: Provider = app.hooks["sandbox"].provider(settings.state_dir)
        except Exception as error:
            raise StartupError(f"src/sandbox.py: provider() raised {error!r}. Correct it.") from error
        if missing := [name for name in ("open", "release", "destroy", "aclose") if not hasattr(provider, name)]:
            raise StartupError(f"src/sandbox.py: what provider() returned has no {missing[0]}. Return a Provider.")
        return provider
    docker = app.config.sandbox.docker
    return DockerProvider(docker, _variables(app), app.config.sandbox.longest_command) if docker else None


def _variables(app: App) -> dict[str, str]:
    return {variable.name: variable.value for variable in app.config.sandbox.env}
