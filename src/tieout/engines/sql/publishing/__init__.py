"""Applying a change set to an existing table, and what the target remembers of it."""
