"""Scores a home by replaying a labelled history and counting detections and false alerts."""
