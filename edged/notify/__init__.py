"""Delivers notifications to recipients. The engine decides who is told what."""
