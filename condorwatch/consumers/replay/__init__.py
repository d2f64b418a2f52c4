"""Runs the engine again on stored transitions."""
