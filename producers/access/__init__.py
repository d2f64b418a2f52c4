"""Opens users' files with their owners' rights."""
