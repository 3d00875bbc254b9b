"""Alembic migrations. Add one as versions/NNNN_what.py, and set `tables.REVISION` to its number."""
