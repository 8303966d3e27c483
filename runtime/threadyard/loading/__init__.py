"""Discovering and loading an app."""
