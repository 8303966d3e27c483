"""The bodies of answers about threads and their state."""

from collections.abc import Mapping

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from threadyard.runs.endings import Parked
from threadyard.specs.units import format_time
from threadyard.storage.threads import Thread


def thread_body(thread: Thread) -> Mapping[str, object]:
    return {
        "thread_id": thread.id,
        "created_at": format_time(thread.created_at),
        "updated_at": format_time(thread.updated_at),
        "metadata": {**thread.metadata, "parked_route": thread.pause.route} if thread.pause else thread.metadata,
        "status": thread.status,
        **({"usage": vars(thread.usage)} if any(vars(thread.usage).values()) else {}),
        **({"last_error": thread.last_error} if thread.last_error else {}),
    }


def parked_body(parked: Parked) -> Mapping[str, object]:
    state = parked.output if isinstance(parked.output, Mapping) else {"output": parked.output}
    return {**state, "interrupts": [prompt.value for prompt in parked.pause.prompts]}


def pending_body(thread: Thread) -> Mapping[str, object]:
    prompts = thread.pause.prompts if thread.pause else []
    return {"interrupts": [{"interruptId": each.id, "resumeKey": each.key, "value": each.value} for each in prompts]}


def state_body(state: StateSnapshot) -> Mapping[str, object]:
    return {
        "config": _address(state.config),
        "created_at": state.created_at,
        "metadata": state.metadata,
        "next": state.next,
        "parent_config": _address(state.parent_config) if state.parent_config else None,
        "values": state.values,
    }


def _address(config: RunnableConfig) -> Mapping[str, object]:
    known = config["configurable"]
    return {"configurable": {key: known.get(key, "") for key in ("thread_id", "checkpoint_ns", "checkpoint_id")}}
