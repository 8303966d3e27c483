"""An app: its settings, the routes in its folder, and the agents that its AgentApp declares."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from types import ModuleType

from threadyard.errors import Code, StartupError, all_with_code, with_code
from threadyard.loading.entries import load_entry, load_memory, load_state, load_tool
from threadyard.loading.extra_tools import with_extra_tools
from threadyard.loading.langgraph_json.loader import LangGraphLoader
from threadyard.loading.langgraph_json.manifest import FILE, Manifest, not_read, read_manifest
from threadyard.loading.langgraph_json.own_files import is_hook
from threadyard.loading.modules import Modules
from threadyard.loading.probing import Unreadable, exists, is_folder, listing
from threadyard.loading.route import App, AuthoredTool, LangGraphSettings, Route
from threadyard.loading.subagents import Family
from threadyard.loading.tree import entry_files, passed_over, route_params, route_path
from threadyard.loading.yaml_specs import BrokenFile, load_spec
from threadyard.specs.agent import AgentSpec
from threadyard.specs.config import AppConfig
from threadyard.specs.deployed import DeployedApp

_CONFIG = "threadyard.yaml"
_GATES = ("middleware", "thread_access")
_HOOKS = (*_GATES, "filesystem", "summarization", "sandbox", "embeddings", "stores")


def load_app(root: Path, deployed: DeployedApp | None = None, *, langgraph_json: bool = True) -> App:
    """Load every route. What is wrong with them is in `problems`, to be listed with what building them finds.

    Without `langgraph_json`, that file is left to another server.
    """
    reader = _Reader(root)
    config = reader.config()
    manifest = reader.manifest() if langgraph_json else None
    loader = LangGraphLoader(root, manifest) if manifest else None
    tree, declared = root / config.app_dir, deployed.agents if deployed else {}
    # Such an app was not written for Threadyard, and may have a src/tools or a src/middleware.py of its own.
    only_graphs = manifest is not None and not declared and not any(entry_files(tree))
    # Any app may have a src/stores.py that is about something else.
    hooks = reader.hooks(is_hook if only_graphs else lambda name, file: name != "stores" or is_hook(name, file))
    shared = {} if only_graphs else reader.tools(root / "src" / "tools")
    routes, broken = reader.routes(tree, declared, shared)
    workspace = reader.workspace()
    family = Family(routes, broken, shared)
    problems = [*reader.problems, *all_with_code("invalid_subagent", family.problems)]
    if deployed:
        config = config.under(deployed)
    tool_problems: list[str] = []
    routes = [with_extra_tools(route, tool_problems) for route in family.routes]
    problems += all_with_code("invalid_tool", tool_problems)
    langgraph = LangGraphSettings(warnings=tuple(not_read(root)))
    if loader:
        routes = [*routes, *loader.routes(routes)]
        config, langgraph = loader.with_cors(config), loader.settings(config)
        problems += all_with_code("invalid_langgraph_json", loader.problems)
    sandbox_api = config.server.sandbox_api
    if not (routes or problems or sandbox_api.commands or sandbox_api.ports):
        problem = (
            f"{root} has no routes. Add {config.app_dir}/<name>/agent.yaml or index.py, or graphs in a {FILE}, "
            f"or name the app's folder with --cwd. For sandboxes alone, set server.sandboxApi.commands in {_CONFIG}."
        )
        problems.append(with_code("no_routes", problem))
    by_key = {route.key: route for route in routes}
    if deployed:
        problems += all_with_code("invalid_config", _overruled(config, deployed))
    has_sandbox = bool(deployed or workspace or config.sandbox.has_setup or only_graphs)
    return App(root, config, by_key, workspace, has_sandbox, hooks, tuple(problems), langgraph)


def _overruled(config: AppConfig, deployed: DeployedApp) -> list[str]:
    denies = any(patterns for _, patterns in deployed.permissions.deny)
    if denies and config.permissions.mode == "bypass" != deployed.permissions.mode:
        return [f"{_CONFIG}: mode bypass would void the AgentApp's deny rules. Set spec.permissions.mode."]
    return []


def load_config(root: Path) -> AppConfig:
    """The settings alone, with none of the app's code run."""
    reader = _Reader(root)
    config = reader.config()
    if reader.problems:
        raise StartupError(*reader.problems)
    return config


class _Reader:
    """Reads an app's files. It goes on past a broken one, so that one start shows all that is wrong."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._modules = Modules(root)
        self.problems: list[str] = []

    def config(self) -> AppConfig:
        # The app's own folder need not allow listing, since each file in it is read by name.
        with suppress(Unreadable):
            for path in listing(self._root):
                if path.name != _CONFIG and path.name.lower() in (_CONFIG, "threadyard.yml"):
                    self._report("invalid_config", path, f"is not read under this name. Rename it to {_CONFIG}.")
        with self._reading("invalid_config", file := self._root / _CONFIG):
            # A dangling symlink is reported: to go on would drop the app's deny rules.
            if exists(file):
                config = load_spec(file, AppConfig, example="appDir: src/app")
                _check_app_dir(self._root, config.app_dir)
                _check_env(self._root, config.env)
                return config
        return AppConfig()

    def manifest(self) -> Manifest | None:
        with self._reading("invalid_langgraph_json", self._root / FILE):
            return read_manifest(self._root)
        return None

    def workspace(self) -> Path | None:
        with self._reading("invalid_config", folder := self._root / "workspace"):
            return folder if is_folder(folder) else None
        return None

    def hooks(self, counts: Callable[[str, Path], bool]) -> dict[str, ModuleType]:
        """`counts` says whether a file with a hook's name is that hook."""
        hooks = {}
        for name in _HOOKS:
            file, package = self._root / "src" / f"{name}.py", self._root / "src" / name / "__init__.py"
            with self._reading("invalid_hook", file):
                if any(counts(name, each) and exists(each) for each in (file, package)):
                    hooks[name] = self._modules.load(file)
                elif name in _GATES:
                    self._report_misplaced(name, counts)
        return hooks

    def _report_misplaced(self, gate: str, counts: Callable[[str, Path], bool]) -> None:
        """Report a gate's file under the wrong name or folder: ignored, it would leave that gate open."""
        for folder, stem, suffix in product(("", "src"), {gate, gate.replace("_", "-")}, (".py", ".ts", ".js")):
            if exists(stray := self._root / folder / f"{stem}{suffix}") and counts(gate, stray):
                self._report(
                    "invalid_hook", stray, f"is not read under this name. Put it in src/{gate}.py, or rename it."
                )

    def tools(self, folder: Path) -> dict[str, AuthoredTool]:
        tools = {}
        with self._reading("invalid_tool", folder):
            for file in (each for each in listing(folder) if each.match("[!_.]*.py")):
                with self._reading("invalid_tool", file):
                    tools[file.stem] = load_tool(file, self._modules)
        return tools

    def routes(
        self, tree: Path, declared: Mapping[str, AgentSpec], shared: Mapping[str, AuthoredTool]
    ) -> tuple[list[Route], set[str]]:
        """Those that loaded, and the paths of those that did not."""
        routes = {
            f"/{name}": Route(f"/{name}", "agent", agent, f"the AgentApp's spec.agents.{name}", tools=shared)
            for name, agent in declared.items()
        }
        sources = {path: route.source for path, route in routes.items()}
        for place, cause in passed_over(tree):
            self._report("invalid_route", place, cause)
        for file in entry_files(tree):
            path = route_path(file.parent.relative_to(tree))
            if path in sources:
                self._report(
                    "invalid_route", file, f"the route {path} is also defined by {sources[path]}. Rename or remove one."
                )
            sources.setdefault(path, str(file.relative_to(self._root)))
            with self._reading("invalid_route", file):
                routes.setdefault(path, self._route(file, path, shared))
        return list(routes.values()), sources.keys() - routes.keys()

    def _route(self, file: Path, path: str, shared: Mapping[str, AuthoredTool]) -> Route:
        tools, state = {**shared, **self.tools(file.parent / "tools")}, None
        params: tuple[str, ...] = ()
        with self._reading("invalid_route", file):
            params = route_params(path)
        kind, entry = load_entry(file, self._modules)
        # A graph brings its own state, and may well keep it in a file of this name.
        if kind in ("agent", "workflow") and exists(state_file := file.with_name("state.py")):
            with self._reading("invalid_route", state_file):
                state = load_state(state_file, self._modules)
        memory = None
        if kind == "agent" and exists(memory_file := file.with_name("memory.py")):
            with self._reading("invalid_memory", memory_file):
                memory = load_memory(memory_file, self._modules)
        source = str(file.relative_to(self._root))
        return Route(path, kind, entry, source, file.parent, params, tools, state, memory_file=memory)

    @contextmanager
    def _reading(self, code: Code, file: Path) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self._report(code, error.path, str(error))
        except BrokenFile as error:
            self._report(code, file, str(error))

    def _report(self, code: Code, file: Path, cause: str) -> None:
        root = self._root.absolute()
        place = file.absolute().relative_to(root) if root in file.absolute().parents else "The app folder"
        # One folder that cannot be read is in the way of many files.
        if (problem := f"{place}: {cause}") not in self.problems:
            self.problems.append(with_code(code, problem))


def _check_env(root: Path, name: str | None) -> None:
    if name and Path(os.path.realpath(root / name)).is_relative_to(os.path.realpath(root / "workspace")):
        raise BrokenFile("env: is in workspace/, of which every thread gets a copy. Move the file out of it.")


def _check_app_dir(root: Path, name: str) -> None:
    folder = root / name
    if (
        Path(name).is_absolute()
        or ".." in Path(name).parts
        or "\0" in name
        or root.resolve() not in folder.resolve().parents
    ):
        raise BrokenFile("appDir: is not a folder inside the app's own. Give a relative path, such as src/app.")
