"""Change the config that LangChain and LangGraph find while a hook runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.callbacks import BaseCallbackManager, CallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM


def current() -> RunnableConfig:
    return var_child_runnable_config.get() or {}


@contextmanager
def configured(config: RunnableConfig) -> Iterator[None]:
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def unstreamed(config: RunnableConfig) -> RunnableConfig:
    """A config whose model calls are counted, but kept out of the stream.

    The tag is on the callbacks, since a call with tags of its own replaces the config's.
    """
    return {**config, "callbacks": CallbackManager.configure(config.get("callbacks"), inheritable_tags=[TAG_NOSTREAM])}


def is_streamed(config: RunnableConfig) -> bool:
    callbacks = config.get("callbacks")
    inherited = callbacks.inheritable_tags if isinstance(callbacks, BaseCallbackManager) else ()
    return TAG_NOSTREAM not in (*inherited, *config.get("tags", ()))
