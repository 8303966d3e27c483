"""The Markdown files that authors write for a model."""
