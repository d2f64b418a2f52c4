"""Turns the bytes of each kind of log into transitions. `table.py` lists the kinds."""
