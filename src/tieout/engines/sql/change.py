"""The transaction that publishes to tables that exist."""

from collections.abc import Sequence
from dataclasses import replace

from tieout.engines import guards
from tieout.engines.protocols import DigestOf
from tieout.engines.sql.control import Control
from tieout.engines.sql.rewrite import Rewrite
from tieout.engines.sql.session import Session, Table, TableName
from tieout.engines.sql.source import SqlSource
from tieout.model.staging import Digest, Staging


class Change:
    def __init__(
        self, session: Session, table: Table, staged: SqlSource, staging: Staging, control: Control, digest_of: DigestOf
    ) -> None:
        known, name = {column.name for column in table.columns}, session.qualified(table.name)
        added = [column for column in staging.columns if column.name in staging.added and column.name not in known]
        self.additions = [f"ALTER TABLE {name} ADD {session.column_definition(column)}" for column in added]
        self.table = replace(table, columns=(*table.columns, *added))
        self.staging, self.control, self.digest_of = staging, control, digest_of
        self.rewrite = Rewrite(session, self.table, staged, staging)


def commit(session: Session, changes: Sequence[Change]) -> None:
    """Tables that are referenced come first in `changes`."""
    for change in changes:
        change.rewrite.prepare(TableName(change.control.schema, change.staging.tables[0].name))
        session.execute(*change.additions if session.ddl_commits else ())
    with guards.refusing(changes[0].staging), session.transaction():
        waiting = []
        for change in changes:
            with guards.refusing(change.staging):
                waiting += [] if guards.is_published(change.staging, change.control.lock()) else [change]
        changes = waiting
        for change in changes:
            session.lock(change.table.name)
            session.execute(*() if session.ddl_commits else change.additions)
            for staged in change.staging.tables:
                change.rewrite.adopt_keys(TableName(change.control.schema, staged.name))
        rewrites = [change.rewrite for change in changes]
        clearing = [(one, one.clear) for one in reversed(rewrites)]
        pruning = [(one, one.prune) for one in reversed(rewrites)]
        filling = [(one, one.fill) for one in rewrites]
        # Alone, old rows go first and free their unique values. Together, rows must point elsewhere before they can.
        steps = filling + pruning
        if len(rewrites) == 1:
            steps = [(rewrites[0], rewrites[0].prune_leaves), *steps] if rewrites[0].to_itself else pruning + filling
        for rewrite, step in clearing + steps:
            with guards.refusing(rewrite.staging):
                step()
        for change in changes:
            session.after_publishing(change.table)
        for change in changes:
            found = (change.digest_of(change.staging.compared, rows) for rows in change.rewrite.written())
            with guards.refusing(change.staging):
                guards.refuse_altered(change.staging, sum(found, Digest()))
            change.control.write(change.staging.state)
