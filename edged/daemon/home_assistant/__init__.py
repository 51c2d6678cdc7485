"""Home Assistant as a source and a destination. Imported only once a home uses it."""
