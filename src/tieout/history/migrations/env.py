"""Alembic runs this with the connection that `history/database.py` holds the lock on."""

from alembic import context

from tieout.history.tables import version

context.configure(connection=context.config.attributes["connection"], version_table=version.name)
with context.begin_transaction():
    context.run_migrations()
