"""Tools: their schemas and arguments, calling them, and shaping their output."""
