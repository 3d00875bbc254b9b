"""The starter project, its sample data, and the demo that runs it."""
