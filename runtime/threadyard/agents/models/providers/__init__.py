"""What is particular to each model provider, one module each."""
