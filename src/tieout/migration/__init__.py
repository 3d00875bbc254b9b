"""Migrating a database that an application can switch to: its rows, its schema, and the proof of both."""
