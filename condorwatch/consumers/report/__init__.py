"""Totals of the runs of a period, for `condorwatch report` and the dashboard."""
