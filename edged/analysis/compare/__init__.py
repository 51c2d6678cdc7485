"""Compares two homes by the likelihood of one history."""
