"""The detector of `job_slow`, and the limits that it applies."""
