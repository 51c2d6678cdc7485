"""Renders a home as one self-contained HTML page. No other package imports matplotlib."""
