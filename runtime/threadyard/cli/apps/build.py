"""`threadyard build`."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from threadyard.cli.apps.findings import sound, stop_for
from threadyard.cli.options import Cwd, load_settings, say
from threadyard.errors import StartupError


def build(
    target: Annotated[
        Literal["container", "langgraph", "serverless"], typer.Option(help="Where the app will run.")
    ] = "container",
    base: Annotated[
        str, typer.Option(help="The Threadyard image to build on, from `make push`.")
    ] = "threadyard:latest",
    image: Annotated[
        str | None, typer.Option(help="What you will call the app's image.", show_default="NAME:latest")
    ] = None,
    cwd: Cwd = Path(),
) -> None:
    """Write what deploys the app: a Dockerfile and an AgentApp, langgraph.json, or an ASGI entry."""
    if not all(re.fullmatch(r"[\w][\w./:@-]*", name) for name in filter(None, (base, image))):
        raise StartupError("--base and --image name images, as in registry.example.com/team/app:1.")
    app = sound(load_settings(cwd), langgraph_json=target != "langgraph")
    from threadyard.build import container, files, langgraph, serverless
    from threadyard.loading.langgraph_json.manifest import not_read

    obstacles = {"container": container.obstacles, "langgraph": langgraph.obstacles, "serverless": serverless.obstacles}
    stop_for([f"the {target} target cannot serve {each}" for each in obstacles[target](app)])
    if target == "serverless":
        for done in serverless.build(app):
            say(done)
        say("\nNext:\n  Deploy asgi:app, with DATABASE_URL naming Postgres, and with THREADYARD_TOKEN or auth.jwt.")
        return
    name = files.name_of(app)
    image = image or f"{name}:latest"
    for done in container.build(app, base, image) if target == "container" else langgraph.build(app):
        say(done)
    for warning in not_read(app.root) if target == "langgraph" else ():
        say(f"warning: {warning}", err=True)
    deploying = (
        f"docker build --tag {image} . && docker push {image}",
        *([f"kubectl create secret generic {name}-env {_variables(app.root)}"] if app.routes else []),
        "kubectl apply --filename agentapp.yaml",
    )
    say("\n  ".join(["\nNext:", *(deploying if target == "container" else ["langgraph dev"])]))


def _variables(root: Path) -> str:
    """How kubectl is given the app's variables, which the image does not have."""
    from threadyard.loading.langgraph_json.variables import declared_env

    if isinstance(env := declared_env(root), Path):
        return shlex.quote(f"--from-env-file={os.path.relpath(env, root)}")
    return " ".join(shlex.quote(f"--from-literal={name}=...") for name in env or ["OPENAI_API_KEY"])
