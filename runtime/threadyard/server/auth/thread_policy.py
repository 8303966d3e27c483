"""Decide who may use a thread: by the app's src/thread_access.py, or else by its Auth or its creator."""

import json
import logging
from collections.abc import Callable
from itertools import chain
from typing import get_args

from threadyard.errors import StartupError
from threadyard.loading.route import App
from threadyard.middleware import User
from threadyard.server.auth.hooks import ask, hook_problems
from threadyard.thread_access import Action, Denial, Permit, StoredThread, ThreadRequest, deny, permit

log = logging.getLogger(__name__)

_FILE = "src/thread_access.py"


class ThreadPolicy:
    def __init__(self, app: App) -> None:
        self._has_auth = app.langgraph.auth is not None
        self._handlers: dict[str, Callable[[ThreadRequest], object]] = {}
        # Off unless asked for: a stamp may hold what its author keeps from clients, such as a secret to share by.
        self.shows_stamp = False
        if (module := app.hooks.get("thread_access")) is None:
            return
        names = [*(action for action in get_args(Action) if hasattr(module, action)), "fallback"]
        checks = (hook_problems(app, "thread_access", name, "request", may_await=True) for name in names)
        problems = list(chain(*checks))
        self.shows_stamp = getattr(module, "show_stamp", False)
        if not isinstance(self.shows_stamp, bool):
            problems.append(f"{_FILE}: show_stamp is not True or False. Set it to one of them, or rename it.")
        if problems:
            raise StartupError(*problems, code="invalid_hook")
        self._handlers = {action: getattr(module, action, module.fallback) for action in get_args(Action)}

    @property
    def authored(self) -> bool:
        return bool(self._handlers)

    def announce(self, *, identified: bool) -> None:
        """The only sign that a policy file has gone missing."""
        if self.authored:
            log.info("Thread access: decided by %s%s", _FILE, " and the app's Auth" if self._has_auth else "")
        elif self._has_auth:
            log.info("Thread access: decided by the app's Auth")
        elif identified:
            log.info("Thread access: a thread belongs to the subject that made it")
        else:
            log.info("Thread access: no policy, so every thread is open to whoever is let in")

    async def decide(self, request: ThreadRequest) -> Permit | Denial:
        if not self.authored:
            return _same_tenant(request) if self._has_auth else _creator_only(request)
        handler = self._handlers[request.action]
        return await ask(
            _FILE, (500, "thread_access_failed"), handler, request, lambda answer: _decision(request, answer)
        )


def _same_tenant(request: ThreadRequest) -> Permit | Denial:
    """The handlers of the app's Auth decide among users, but know nothing of a JWT's tenants."""
    if request.user is None or request.user.tenant is None or request.action == "create":
        return permit()
    return permit() if request.thread and request.thread.tenant in (None, request.user.tenant) else deny()


def _creator_only(request: ThreadRequest) -> Permit | Denial:
    if request.user is None or request.action == "create":
        return permit()
    # A missing thread is denied too, so that no answer tells it from someone else's.
    return permit() if request.thread and is_creator(request.user, request.thread) else deny()


def is_creator(user: User, thread: StoredThread) -> bool:
    """The subject alone decides where the app has no tenant claim, or the thread's tenant is not known."""
    return thread.subject == user.subject and (user.tenant is None or thread.tenant in (None, user.tenant))


def _decision(request: ThreadRequest, answer: object) -> Permit | Denial:
    match answer:
        case Permit(None) | Denial():
            return answer
        case Permit({**stamp}):
            return Permit(json.loads(json.dumps(stamp, allow_nan=False)))
    # Only the type is logged: the value could hold a credential.
    log.warning(
        "%s returned %s for %s on thread %r, which denies. Return threadyard.permit() or threadyard.deny().",
        _FILE,
        type(answer).__name__,
        request.operation,
        request.thread_id,
    )
    return deny()
