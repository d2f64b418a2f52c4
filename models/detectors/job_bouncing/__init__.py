"""The detectors of `job_bouncing`: jobs that keep starting again."""
