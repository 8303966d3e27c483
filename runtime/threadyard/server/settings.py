"""What the environment tells a server."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from threadyard.errors import StartupError, coded
from threadyard.specs.base import problems
from threadyard.specs.config import AppConfig, Mode
from threadyard.specs.deployed import DRAIN_TIMEOUT, SCHEMA_NAME, DeployedApp
from threadyard.specs.egress import PROXY_URL_VARIABLE
from threadyard.specs.units import parse_duration
from threadyard.telemetry.logs import LogFormat


@dataclass(frozen=True)
class Settings:
    root: Path
    state_dir: Path
    deployed: DeployedApp | None
    database_url: str | None = field(repr=False)
    token: str | Path | None = field(repr=False)
    permissions_mode: Mode | None = None
    name: str = ""
    """What the app is called if threadyard.yaml does not say."""
    database_schema: str | None = None
    replica_url: str | None = None
    drain_timeout: timedelta = DRAIN_TIMEOUT
    log_format: LogFormat = "text"
    database_pool_size: int | None = None
    egress_url: str | None = None
    serverless: bool = False
    """Whether the host has no disk, and no processor between requests."""
    own_stores: bool = True
    """Whether src/stores.py is used. Tests and evals leave it out, as they do DATABASE_URL."""
    revision: str = ""
    """What the replicas of one rollout share, and those of the next do not."""

    def name_for(self, config: AppConfig) -> str:
        return f"{self.deployed.namespace}/{self.deployed.name}" if self.deployed else config.name or self.name

    def schema_for(self, config: AppConfig) -> str:
        """The app's own part of a Postgres database. The digest keeps apart the names that have the same stem."""
        name = self.name_for(config)
        stem = "_".join(re.findall("[a-z0-9]+", name.lower()))[:40]
        return self.database_schema or f"threadyard_{stem}_{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"


@coded("invalid_environment")
def read_settings(folder: Path, environment: Mapping[str, str]) -> Settings:
    root = folder.resolve()
    if not root.is_dir():
        raise StartupError(f"{folder} is not a folder. Give --cwd the app's folder, which holds src/app.")
    agentapp = environment.get("THREADYARD_AGENTAPP")
    deployed = _read_deployed(Path(agentapp)) if agentapp else None
    return Settings(
        root=root,
        state_dir=Path(environment.get("THREADYARD_STATE_DIR") or root / ".threadyard").resolve(),
        deployed=deployed,
        database_url=_database_url(root, deployed, environment.get("DATABASE_URL")),
        token=_token(environment),
        permissions_mode=_one_of(environment, "THREADYARD_PERMISSIONS_MODE", get_args(Mode)),
        log_format=_one_of(environment, "THREADYARD_LOG_FORMAT", get_args(LogFormat))
        or ("json" if agentapp else "text"),
        name=environment.get("THREADYARD_NAME") or root.name,
        database_schema=_matching(
            environment, "THREADYARD_DATABASE_SCHEMA", SCHEMA_NAME, "a-z, 0-9 and _, as in agents"
        ),
        database_pool_size=_pool_size(environment),
        replica_url=_replica_url(environment),
        revision=_revision(environment),
        egress_url=environment.get(PROXY_URL_VARIABLE),
        drain_timeout=_drain_timeout(environment.get("THREADYARD_DRAIN_TIMEOUT")),
    )


def _database_url(root: Path, deployed: DeployedApp | None, url: str | None) -> str | None:
    """The URL, unless the app has the variable for its own tools."""
    if deployed or not url:
        return url if not deployed or deployed.needs_postgres else None
    from threadyard.loading.langgraph_json.variables import declared_variables

    # In Postgres the app has a schema to itself. In any other database Threadyard's tables would be among the app's.
    return url if url.startswith("postgres") or url != declared_variables(root).get("DATABASE_URL") else None


def _matching(environment: Mapping[str, str], name: str, pattern: str, hint: str) -> str | None:
    if (value := environment.get(name)) is not None and not re.fullmatch(pattern, value):
        raise StartupError(f"{name} is {value!r}. Give it {hint}.")
    return value


def _pool_size(environment: Mapping[str, str]) -> int | None:
    hint = "a number from 2 to 999: one connection is kept for the heartbeat"
    size = _matching(environment, "THREADYARD_DATABASE_POOL_SIZE", "[2-9]|[1-9][0-9]{1,2}", hint)
    return int(size) if size else None


def _replica_url(environment: Mapping[str, str]) -> str | None:
    hint = "the address at which other replicas reach this one, as in http://10.0.0.7:8000"
    if (
        url := _matching(environment, "THREADYARD_REPLICA_URL", r"https?://[\w.:\[\]-]+:[0-9]{1,5}(/[\w./~%-]*)?", hint)
    ) is None:
        return None
    # Kubernetes puts a Pod's IPv6 address into a variable without brackets.
    return re.sub(r"//([0-9a-f]*:[0-9a-f:]*):(?=[0-9]+(/|$))", r"//[\1]:", url).rstrip("/")


def _drain_timeout(value: str | None) -> timedelta:
    try:
        return DRAIN_TIMEOUT if value is None else parse_duration(value)
    except ValueError as error:
        raise StartupError(f"THREADYARD_DRAIN_TIMEOUT is {value!r}, and {error}.") from None


def _one_of(environment: Mapping[str, str], name: str, choices: tuple[str, ...]) -> Any:
    if (value := environment.get(name)) is not None and value not in choices:
        raise StartupError(f"{name} is {value!r}. Set it to one of {', '.join(choices)}.")
    return value


def _token(environment: Mapping[str, str]) -> str | Path | None:
    for name, kind in (("THREADYARD_TOKEN_FILE", Path), ("THREADYARD_TOKEN", str)):
        if name in environment:
            # An empty value is usually a substitution that failed, and must not turn authentication off.
            if not environment[name].strip():
                raise StartupError(f"{name} is set but empty. Give it a value, or unset it.")
            return kind(environment[name])
    return None


def _read_deployed(file: Path) -> DeployedApp:
    try:
        return DeployedApp.model_validate_json(file.read_bytes())
    except OSError as error:
        raise StartupError(
            f"THREADYARD_AGENTAPP: {file} cannot be read: {error.strerror}. Outside a cluster, unset the variable."
        ) from error
    except ValidationError as error:
        raise StartupError(
            f"THREADYARD_AGENTAPP: {file}: {'; '.join(problems(error))}. "
            "Use an image of the same Threadyard release as the operator."
        ) from error


def _revision(environment: Mapping[str, str]) -> str:
    """A Deployment's Pod is named for the hash of its template, and then five random characters."""
    of_pod = environment.get("HOSTNAME", "")[:-5] if "KUBERNETES_SERVICE_HOST" in environment else ""
    return environment.get("THREADYARD_REVISION", of_pod)
