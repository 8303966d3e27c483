"""What a sandbox namespace records: its app, sandbox template, retention and caps."""
