"""Job event logs, as text, XML or JSON."""
