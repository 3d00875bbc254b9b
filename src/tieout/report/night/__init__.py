"""The nightly report: what it says of each table, and its pages."""
