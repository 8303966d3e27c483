"""The commands that make, check, test, build and serve an app."""
