"""The commands that talk to an app's threads."""
