"""The kinds of route, each built into a graph that a run can execute."""
