"""The present state of a site or a scan, from which reports and pages are made."""
