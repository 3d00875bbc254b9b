"""Pipelines, projects and connections, as users write them."""
