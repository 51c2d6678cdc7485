"""A simulated household and a plain alarm panel. Every rate and duration here is an assumption."""
