"""Reads, filters and groups the records of the alerts topic."""
