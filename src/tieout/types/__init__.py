"""Column types, and what it means for two values to be equal."""
