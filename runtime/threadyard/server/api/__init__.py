"""Threadyard's own HTTP API."""
