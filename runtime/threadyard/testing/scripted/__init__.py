"""The scripted model's server: reading a request, and choosing its answer."""
