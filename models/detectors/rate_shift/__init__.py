"""The detectors of `rate_shift`: changes in throughput and in the share of failures."""
