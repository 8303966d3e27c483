"""A thread's history: its LangGraph checkpoints."""
