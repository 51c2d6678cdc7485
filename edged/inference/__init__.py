"""Exact inference in discrete networks. Independent of the home model."""
