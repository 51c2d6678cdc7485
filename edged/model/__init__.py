"""The immutable probabilistic model of a home, and exact queries on it."""
