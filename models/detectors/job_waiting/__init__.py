"""The detector of `job_waiting`, and what a wait is compared with."""

from condorwatch.models.detectors.job_waiting.detector import JobWaiting as JobWaiting
