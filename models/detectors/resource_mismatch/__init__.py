"""What jobs use against what they request: the totals, the advice and the alert."""
