"""Delivers alerts. The dispatcher notes what each receiver should get, and its sender sends it."""
