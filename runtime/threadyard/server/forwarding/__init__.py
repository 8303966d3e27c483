"""Forward a request to the replica that owns its thread."""
