"""The container target: an image on top of the stock one, and the AgentApp that runs it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from threadyard.build import files, langgraph_json
from threadyard.loading.langgraph_json.manifest import read_manifest
from threadyard.loading.route import App
from threadyard.specs.status import API_VERSION

_NEVER = [f"**/{pattern}" for pattern in files.NEVER]


class _Dumper(yaml.SafeDumper):
    """Writes a script or a file as a block, which can be read and edited."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def obstacles(app: App) -> Iterator[str]:
    manifest = read_manifest(app.root)
    if "sandbox" in app.hooks:
        yield "src/sandbox.py: in a cluster the AgentApp decides the sandbox. Remove this provider."
    if app.config.auth.jwt and files.is_taken_over(file := app.root / "agentapp.yaml") and not _has_jwt(file):
        yield "auth.jwt: a cluster reads it only from agentapp.yaml, and yours lacks it. Add spec.auth there."
    if files.is_taken_over(file := app.root / ".dockerignore"):
        own = file.read_text("utf-8-sig", errors="replace").split()
        private = langgraph_json.private(app.root, manifest) if manifest else []
        if missing := [line for line in (*_never(app), *private) if line not in own]:
            yield f"your .dockerignore: it may let secrets in. Remove the file, or add: {' '.join(missing)}"
    if manifest:
        yield from langgraph_json.obstacles(app.root, manifest)
        return
    env = app.root / app.config.env if app.config.env else None
    for folder in _folders(app):
        for path in (app.root / folder, *(app.root / folder).rglob("*")):
            if folder != "workspace" and path != env and path.is_symlink() and not _is_copied(app, path):
                yield f"{path.relative_to(app.root)}: it links to what the image will not have. Copy that in instead."


def build(app: App, base: str, image: str) -> Iterator[str]:
    if manifest := read_manifest(app.root):
        instructions = langgraph_json.instructions(app.root, manifest)
        ignored, contents = langgraph_json.ignored(app.root, manifest), langgraph_json.contents(app.root)
    else:
        instructions = _instructions(app)
        ignored = ["*", *(f"!{name}" for name in ("threadyard.yaml", "requirements.txt", *_folders(app)))]
        contents = (path for folder in _folders(app) for path in (app.root / folder).rglob("*"))
    # An app with no name is known by its folder's, which in the image is the same for all.
    name = f"ENV THREADYARD_NAME={json.dumps(_plain_name(app))}"
    yield files.write(app.root / "Dockerfile", "\n".join([f"ARG BASE={base}", *instructions, name, ""]))
    yield files.write(app.root / ".dockerignore", "\n".join([*ignored, *_never(app), ""]))
    yield files.write(app.root / "agentapp.yaml", yaml.dump(_agentapp(app, image), Dumper=_Dumper, sort_keys=False))
    for secret in (path for path in contents if any(map(path.match, files.SECRETS))):
        yield f"Left out {secret.relative_to(app.root)}, which looks like a secret"


def _never(app: App) -> list[str]:
    return [*_NEVER, *(langgraph_json.hiding(app.root, app.config.env) if app.config.env else ())]


def _folders(app: App) -> list[str]:
    routes = Path(app.config.app_dir).parts[0]
    return [name for name in dict.fromkeys(("src", routes, "workspace")) if (app.root / name).is_dir()]


def _is_copied(app: App, link: Path) -> bool:
    return not link.readlink().is_absolute() and any(
        link.resolve().is_relative_to(app.root / each) for each in _folders(app)
    )


def _has_jwt(file: Path) -> bool:
    try:
        return any(
            each["spec"].get("auth", {}).get("jwt")
            for each in yaml.safe_load_all(file.read_bytes())
            if each and each.get("kind") == "AgentApp"
        )
    except (yaml.YAMLError, KeyError, AttributeError):
        return False


def _instructions(app: App) -> list[str]:
    lines = ["FROM ${BASE}"]
    wanted = files.dependencies(app.root)
    if (app.root / "requirements.txt").exists():
        lines.append("COPY requirements.txt /app/")
        wanted += ["-r", "/app/requirements.txt"]
    if install := files.pip_install(wanted):
        lines += ["USER 0", f"RUN {json.dumps(install)}", "USER 1000:1000"]
    # By name, so that the build fails if an ignore file hides the settings, and their deny rules with them.
    names = [*(["threadyard.yaml"] if (app.root / "threadyard.yaml").exists() else []), *_folders(app)]
    copies = [f"COPY --chown=1000:1000 {json.dumps([name, f'/app/{name}'])}" for name in names]
    return [*lines, *copies]


def _plain_name(app: App) -> str:
    return (
        app.root.name
        if app.root.name.replace("-", "").replace("_", "").isalnum() and app.root.name.isascii()
        else files.name_of(app)
    )


def _agentapp(app: App, image: str) -> dict[str, Any]:
    """The AgentApp's manifest, with the settings that a cluster does not read from threadyard.yaml."""
    name, local = files.name_of(app), app.config.sandbox
    spec: dict[str, Any] = {"image": image, "envFrom": [{"secretRef": {"name": f"{name}-env", "optional": True}}]}
    if jwt := app.config.auth.jwt:
        spec["auth"] = {"mode": "jwt", "jwt": jwt.wire()}
    sandbox = local.model_dump(mode="json", exclude={"docker"}, exclude_unset=True)
    if docker := local.docker:
        sandbox |= docker.model_dump(mode="json", include={"image", "idle_timeout", "security"}, exclude_unset=True)
        sandbox |= {
            "network": {"mode": docker.network},
            "resources": {"limits": {"cpu": docker.cpu, "memory": docker.memory}},
        }
    spec |= {"sandbox": sandbox} if sandbox else {}
    return {"apiVersion": API_VERSION, "kind": "AgentApp", "metadata": {"name": name}, "spec": spec}
