"""The detectors of `host_failing`: execute hosts that fail or slow down jobs."""
