"""The fields of a route's state.py, as channels of its agent's state."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Self, cast

from langgraph.channels import BaseChannel
from langgraph.errors import EmptyChannelError
from langgraph.types import Overwrite
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from threadyard.agents.middleware import Middleware
from threadyard.agents.setup import Setup
from threadyard.errors import StartupError

UNCHANGED = {"__threadyard__": "unchanged"}
"""Written to a field that the input leaves out. Only what is written is saved, and a default must be made once."""

# LangChain's own keys in an agent's state.
_TAKEN = ("messages", "jump_to", "structured_response")


class StateField(BaseChannel[Any, Any, Any]):
    """A channel that starts as the field's default.

    LangGraph's own channels start empty, and would reduce a default as an update.
    """

    def __init__(self, field: FieldInfo, key: str = "") -> None:
        super().__init__(Any, key)
        self._field = field
        self._reducer = _reducer(field)
        self._held: tuple[Any, ...] = ()

    @property
    def ValueType(self) -> Any:
        return Any

    @property
    def UpdateType(self) -> Any:
        return Any

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = type(self)(self._field, self.key)
        # What an empty channel saves is LangGraph's private mark for "nothing was saved".
        if checkpoint is not channel.checkpoint():
            channel._held = (checkpoint,)
        elif not self._field.is_required():
            channel._held = (self._field.get_default(call_default_factory=True, validated_data={}),)
        return channel

    def get(self) -> Any:
        if not self._held:
            raise EmptyChannelError
        return self._held[0]

    def update(self, values: Sequence[Any]) -> bool:
        for value in values:
            if isinstance(value, Overwrite):
                self._held = (value.value,)
            elif not (isinstance(value, dict) and value == UNCHANGED):
                self._held = (self._reducer(self._held[0], value) if self._reducer and self._held else value,)
        return bool(values)


class RouteState(Middleware):
    def __init__(self, schema: Any) -> None:
        self.state_schema = schema


def _reducer(field: FieldInfo) -> Callable[[Any, Any], Any] | None:
    return next((item for item in reversed(field.metadata) if callable(item) and not inspect.isclass(item)), None)


def _faults(state: type[BaseModel]) -> Iterator[str]:
    for name in state.__private_attributes__:
        yield f"the field {name} starts with _, which marks the runtime's own keys. Rename it."
    for name, field in state.model_fields.items():
        if name in _TAKEN or field.alias in _TAKEN:
            yield f"the field {name} is already part of every agent's state. Remove or rename it."
        if field.default_factory_takes_validated_data:
            yield f"the default of {name} depends on other fields. Give it a factory with no parameters."
        try:
            if reducer := _reducer(field):
                inspect.signature(reducer).bind(None, None)
        except TypeError:
            yield f"the reducer of {name} cannot be called with two values. Write it as (current, incoming)."
        except ValueError:
            # Some built-in functions, such as max, have no signature to check.
            continue


def capability(setup: Setup) -> Middleware | None:
    state, folder = setup.route.state, setup.route.folder
    if state is None or folder is None:
        return None
    if faults := list(_faults(state)):
        raise StartupError(*(f"{folder.relative_to(setup.app.root) / 'state.py'}: {fault}" for fault in faults))
    annotated: Any = Annotated
    channels = {name: annotated[Any, StateField(field)] for name, field in state.model_fields.items()}
    return RouteState(cast(Any, TypedDict)("RouteState", channels, total=False))
