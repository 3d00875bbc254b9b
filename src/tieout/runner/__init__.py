"""A run from end to end: its plan, its record, the loop over its tables, and what follows publishing."""
