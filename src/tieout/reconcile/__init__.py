"""Measuring two tables against each other. Nothing here knows an engine by name."""
