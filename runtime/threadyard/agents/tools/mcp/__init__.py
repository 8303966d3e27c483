"""The tools of MCP servers. `servers` imports the SDK, which is slow and optional, so import it only when needed."""
