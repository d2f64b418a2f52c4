"""Gathers the evidence and the timeline behind an alert."""
