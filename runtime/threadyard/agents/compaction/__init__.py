"""Show the model less of a long conversation. The stored conversation stays whole."""
