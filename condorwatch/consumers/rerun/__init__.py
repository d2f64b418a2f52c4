"""Finds the work that failed in some logs, and what would run only that again."""
