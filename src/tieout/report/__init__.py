"""Run records, made readable."""
