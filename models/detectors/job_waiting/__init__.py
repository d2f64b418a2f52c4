"""The detector of `job_waiting`, and what a wait is compared with."""
