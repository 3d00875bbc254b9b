"""Run records as HTML pages, terminal output, JSON and CSV."""
