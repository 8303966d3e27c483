"""Keep every model call of an app under test from its real provider, or record it."""
