"""Find the harness that a model call belongs to, and send the call to its script or its recorder."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast
from urllib.parse import urlencode

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from threadyard.agents.models.factory import UNDER_TEST, UnderTest
from threadyard.agents.models.registry import INTEGRATIONS
from threadyard.testing.replay import calls, transports

log = logging.getLogger(__name__)

_NO_KEY = "threadyard-replay-has-no-key"
_KEYS = [each.key_variable for each in INTEGRATIONS.values() if each.key_variable and each.needs_key]

# The patches are the whole process's, so this is too: each open harness, with the thread that opened it.
_open: list[tuple[UnderTest, threading.Thread]] = []
_lock = threading.Lock()


@contextmanager
def opened(test: UnderTest, *, local: bool) -> Iterator[None]:
    """Only a `local` harness has an app in this process, whose threads could make calls."""
    entry = (test, threading.current_thread())
    with _lock:
        _watch_models()
        if test.script_url:
            _divert_requests()
        if local:
            _open.append(entry)
        _lend_keys()
    try:
        yield
    finally:
        with _lock:
            if local:
                _open.remove(entry)
            _lend_keys()


def _lend_keys() -> None:
    """A client wants a key as it is made, and replay must work without any."""
    replaying = any(test.script_url for test, _ in _open)
    for name in _KEYS:
        if replaying and not os.environ.get(name):
            os.environ[name] = _NO_KEY
        elif not replaying and os.environ.get(name) == _NO_KEY:
            del os.environ[name]


def _owners() -> list[UnderTest]:
    """The harnesses whose app the calling code may be. A thread that an app starts has lost the context that says."""
    if test := UNDER_TEST.get():
        return [test]
    entries = [*_open]
    is_the_test = threading.current_thread() in (threading.main_thread(), *(thread for _, thread in entries))
    return [] if is_the_test else [test for test, _ in entries]


class _Watcher:
    """In place of a context variable, of which LangChain calls only `get`."""

    def get(self) -> BaseCallbackHandler | None:
        return owners[0].watcher if len(owners := _owners()) == 1 else None


@cache
def _watch_models() -> None:
    register_configure_hook(cast(Any, _Watcher()), inheritable=False)


@cache
def _divert_requests() -> None:
    transports.install(_divert)


def _divert(request: calls.Request) -> str | None:
    owners = _owners()
    script_url = next((test.script_url for test in owners if test.script_url), None)
    if script_url is None or request.is_for(script_url) or not calls.is_for_a_model(request):
        return None
    origin = script_url.removesuffix("/v1")
    if len(owners) > 1:
        cause = "it came from a thread of the app's own while several harnesses were open. Open one at a time"
    elif target := calls.scripted_target(request):
        return origin + target
    else:
        cause = "no script can answer that API. Mock the code that calls it, or use --live"
    message = f"Replay refused a call to the model at {request.address}: {cause}."
    log.warning("%s", message)
    # As an answer, since a client would retry an exception, and report it as a failure to connect.
    return f"{origin}/refuse?{urlencode({'message': message})}"
