"""Generates a preset home for the discovered devices, or the additions to an existing home."""
