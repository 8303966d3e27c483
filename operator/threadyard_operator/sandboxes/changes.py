"""Work out which sandboxes a change to their namespace's state affects. `before` is None if it is not known."""

from threadyard.specs.sandboxthread import Phase
from threadyard_operator.control.objects import STOPPED
from threadyard_operator.namespaces.state import NamespaceState

_WAITING = (None, Phase.PENDING, Phase.FAILED)


def affected_phases(before: NamespaceState | None, after: NamespaceState) -> list[Phase | None]:
    """The phases whose threads must be reconciled, the most urgent first."""
    if before is None or _standing(before) != _standing(after):
        return [*_WAITING, Phase.RUNNING, *STOPPED]
    # The rest of the template reaches a running sandbox at its next wake.
    running = before.run_blocker != after.run_blocker or _network(before) != _network(after)
    waiting = running or _for_starting(before) != _for_starting(after)
    return [
        *(_WAITING if waiting else ()),
        *([Phase.RUNNING] if running else ()),
        *(STOPPED if affects_retention(before, after) else ()),
    ]


def affects_retention(before: NamespaceState | None, after: NamespaceState) -> bool:
    """Whether a workspace that is not in use may now be kept for longer, or less long."""
    return before is None or (_standing(before), before.retention) != (_standing(after), after.retention)


def _standing(state: NamespaceState) -> object:
    return state.kind, state.app_is_gone, state.purging


def _for_starting(state: NamespaceState) -> object:
    return state.sandbox, state.start_blocker, state.setup_blocker, state.script_blocker


def _network(state: NamespaceState) -> object:
    return state.sandbox and state.sandbox.network
