"""The life and the wording of alerts."""
