"""What the engine remembers, and its stored form."""
