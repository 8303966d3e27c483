"""The providers' APIs as the scripted model speaks them, one module each."""
