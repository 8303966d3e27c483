"""Authentication and authorisation: who is calling, and which threads they may use."""
