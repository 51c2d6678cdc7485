"""Fits a home's parameters to its history. The entry point is `learn.learn`."""
