"""The job queue: saved listings, live queries and the history file."""
