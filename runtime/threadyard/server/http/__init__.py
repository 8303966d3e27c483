"""HTTP plumbing for every protocol: limits, errors, JSON, SSE and CORS."""
