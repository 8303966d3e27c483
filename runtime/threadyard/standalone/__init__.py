"""An app's routes as plain LangGraph graphs. The entries that `threadyard build --target langgraph` writes use this."""

from threadyard.standalone.host import load_graphs

__all__ = ["load_graphs"]
