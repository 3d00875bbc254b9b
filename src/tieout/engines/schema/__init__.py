"""Schemas, for migrations: reading a table's defaults, constraints and indexes, and writing the DDL for them.

They are read from each engine's own catalog, in the snapshot that the rows come from. SQLAlchemy's reflection needs a
connection of its own, and omits objects, such as MariaDB's checks on a column and SQLite's indexes on an expression.
"""
