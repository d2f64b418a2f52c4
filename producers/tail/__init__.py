"""Finds logs, follows them and merges them by time."""
