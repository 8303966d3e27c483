"""Calling models. What differs between providers is in the module of each one's name."""
