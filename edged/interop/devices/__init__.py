"""Discovers sensors from the announcements that bridges and devices publish."""
