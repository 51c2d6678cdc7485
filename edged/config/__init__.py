"""The home file: read, checked and turned into a network."""
