"""Ways to run the server: as a process, inside another app, or in a thread."""
