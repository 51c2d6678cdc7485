"""Static analysis of a home: what alerts, when, how often falsely, and likely mistakes."""
