"""Tracks what happened to jobs, nodes and workflows. It knows no detector by name."""
