"""Run the hooks of an app's own LangChain middleware."""
