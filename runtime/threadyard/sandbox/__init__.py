"""Sandboxes, where a thread's commands run and its files live: the service that opens them, and the providers."""
