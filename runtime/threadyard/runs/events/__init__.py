"""A run's events, from LangGraph's stream to its viewers."""
