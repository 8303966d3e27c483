"""Standing notes in the prompt: the app's workspace/AGENTS.md, and the route's memory.md.

Both come from the app and never from a sandbox, so nothing that a thread writes becomes an instruction.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import AgentState, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langgraph.types import Command

from threadyard.agents.capabilities.steps import steps_taken
from threadyard.agents.context import RunContext
from threadyard.agents.documents.markdown import TooLarge, read_document
from threadyard.agents.middleware import Middleware, ModelHandler
from threadyard.agents.prompts import with_section
from threadyard.agents.setup import Setup
from threadyard.errors import StartupError
from threadyard.loading.yaml_specs import BrokenFile

MAX_NOTE_BYTES = 32 * 1024


class _State(AgentState[Any]):
    _notes: NotRequired[Annotated[str, PrivateStateAttr]]


class Notes(Middleware):
    """Adds the notes to the prompt.

    The files are read as a turn begins. An edit waits for the next turn, so that this one's requests only grow.
    """

    state_schema = _State

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files

    async def awrap_model_call(
        self, request: ModelRequest[RunContext], handler: ModelHandler
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        known = cast(_State, request.state).get("_notes")
        notes = known if known is not None and steps_taken(request.state["messages"]) else self._read()
        response = await handler(with_section(request, notes))
        return response if notes == known else ExtendedModelResponse(response, Command(update={"_notes": notes}))

    def _read(self) -> str:
        # Read on the loop: two small, bounded reads cost less than a trip to a worker, for which they could queue.
        return "\n\n".join(f"# {heading}\n\n{note}" for heading, file in self._files.items() if (note := _note(file)))


def _note(file: Path) -> str:
    try:
        return (read_document(file, MAX_NOTE_BYTES) or "").strip()
    except BrokenFile as error:
        return f"(Not loaded. For the app's author: {file.name} {error})"


def capability(setup: Setup) -> Middleware | None:
    places = (("Memory", setup.app.workspace, "AGENTS.md"), ("Route Memory", setup.route.folder, "memory.md"))
    files = {heading: folder / name for heading, folder, name in places if folder}
    problems = []
    for file in files.values():
        try:
            read_document(file, MAX_NOTE_BYTES)
        except TooLarge:
            continue
        except BrokenFile as error:
            problems.append(f"{file.relative_to(setup.app.root)}: {error}")
    if problems:
        raise StartupError(*problems)
    return Notes(files) if files else None
