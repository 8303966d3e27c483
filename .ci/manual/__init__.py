"""Tools for the manual: the generator of its reference pages, and a hook for MkDocs."""
