"""Gathers the evidence and the timelines behind an alert, a job or a workflow."""
