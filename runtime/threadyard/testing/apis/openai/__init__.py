"""OpenAI's two APIs, and the gateways that copy one."""
