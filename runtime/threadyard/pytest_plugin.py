"""The fixtures `harness` and `tool_harness`. pytest loads this in every project, so it imports nothing until asked."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from threadyard.testing import Harness, ToolHarness


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("threadyard")
    group.addoption(
        "--threadyard-mode",
        choices=["replay", "live", "record"],
        default="replay",
        help="where the model's answers come from",
    )
    group.addoption("--threadyard-url", help="run harnesses against this server, with THREADYARD_TOKEN")


@pytest.fixture
def harness(request: pytest.FixtureRequest) -> "Iterator[Callable[..., Harness]]":
    """`harness(route, **options)` starts the app that the test is in, with the test's own fixture file."""
    from threadyard.testing import Harness

    started: list[Harness] = []

    def start(route: str | None = None, **options: Any) -> Harness:
        defaults = {
            **_defaults(request, f"-{len(started) + 1}" if started else ""),
            "url": request.config.getoption("--threadyard-url"),
            "token": os.environ.get("THREADYARD_TOKEN"),
        }
        started.append(stack.enter_context(Harness(route=route, **defaults | options)))
        return started[-1]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def tool_harness(request: pytest.FixtureRequest) -> "Iterator[Callable[..., ToolHarness]]":
    """`tool_harness(route, **options)` gives a workspace in which to call that app's tools."""
    from threadyard.testing import ToolHarness

    numbers = count(1)

    def start(route: str | None = None, **options: Any) -> ToolHarness:
        defaults = _defaults(request, f"-tools-{next(numbers)}")
        return stack.enter_context(ToolHarness(route=route, **defaults | options))

    with ExitStack() as stack:
        yield start


def _defaults(request: pytest.FixtureRequest, suffix: str) -> dict[str, Any]:
    name = re.sub(r"[^\w.-]+", "-", request.node.nodeid.partition("::")[2]) + suffix
    return {
        "app": _app_of(request),
        "fixture": request.path.with_name("fixtures") / request.path.stem / f"{name}.json",
        "mode": request.config.getoption("--threadyard-mode"),
    }


def _app_of(request: pytest.FixtureRequest) -> Path:
    found = (
        each for each in request.path.parents if (each / "threadyard.yaml").exists() or (each / "src/app").is_dir()
    )
    return next(found, request.config.rootpath)
