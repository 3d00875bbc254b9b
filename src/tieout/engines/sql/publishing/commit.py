"""The transaction that applies change sets to existing tables, and checks what it wrote before it commits."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tieout.engines import guards
from tieout.engines.checksums import column_digests, digest_of
from tieout.engines.sql import staging_names
from tieout.engines.sql.publishing import linked
from tieout.engines.sql.publishing.change_set import ChangeSetSql
from tieout.engines.sql.publishing.control import Control
from tieout.engines.sql.publishing.rewrite import Rewrite, cascade
from tieout.engines.sql.session import STAGED, Session
from tieout.engines.sql.source import SqlSource
from tieout.errors import OvertakenError, RefusedError, TieoutError
from tieout.model.staging import KEEP, Digest, Settled, Staging, TargetState

_CHANGED = "rows that this run covers were changed in the target after it read them"


class _UnexpectedRowsError(Exception):
    """The table is not what was compared. Only after the rollback can the cause be told."""

    def __init__(self, table: "TableCommit", columns: list[Digest]) -> None:
        self.table, self.columns = table, columns


class TableCommit:
    """One table's share of the transaction."""

    def __init__(self, before: ChangeSetSql, control: Control) -> None:
        self.before, self.control, self.staging, self.session = before, control, before.staging, before.session
        known = {column.name for column in before.table.columns}
        added = [
            column for column in self.staging.columns if column.name in self.staging.added and column.name not in known
        ]
        self.additions = [f"ALTER TABLE {before.target} ADD {self.session.column_definition(one)}" for one in added]
        wider = {column.name: column for column in self.staging.columns if column.name in self.staging.widened}
        self.additions += [self.session.retype(before.table.name, one) for one in wider.values()]
        self.sql = replace(before, table=replace(before.table, columns=(*before.table.columns, *added)))
        until = time.time() + self.staging.undo_seconds
        self.rewrite = Rewrite(self.sql, staging_names.undo_name(str(before.table.name), until))
        self.state = TargetState()

    def alter(self) -> None:
        self.session.execute(*self.additions)
        if self.rewrite.needs_old_rows:
            self.rewrite.create_undo_table()
        if self.session.ddl_commits:  # so they outlive a rollback
            self.additions, self.before = [], self.sql

    def is_due(self) -> bool:
        """False if this run has published already. Another run is in its way only if they cover the same rows."""
        self.state, seen = self.control.read(), self.staging.state.generation - 1
        since = [one.staging for one in self.control.publications(seen + 1, self.state.generation)]
        if self.staging.state.run_id in (self.state.run_id, *(one.state.run_id for one in since)):
            return False
        rivals = [one.state.run_id for one in since if _overlaps(self.staging, one)]
        if rivals or len(since) != self.state.generation - seen:
            raise OvertakenError(f"run {[*rivals, self.state.run_id][0]} published after this one read the source")
        if self.state.watermarks and not self.session.has_rows(self.sql.table.name):
            self.state = replace(self.state, watermarks={})  # the rows that they stood for are gone
        return True

    def refuse_if_stale(self) -> None:
        """The rows to update or remove must be those that were counted."""
        sql, counts, replaced = self.sql, self.sql.counts, self._total("replaced")
        if any(one.row_id != sql.row_id.columns for one in self.staging.change_sets):
            raise OvertakenError("the target's primary key was changed after this run read it")
        if sql.whole_copy in self.session.table_names(sql.area.schema):  # others' checks saw that, and not staging
            self._refuse_altered_copy()
        if counts.removed:
            guards.refuse_shrinking(self.staging, counts.unchanged + counts.updated + counts.removed)
        touched = [sql.is_updated] * bool(counts.updated)
        if counts.removed:  # rows that share an id can be in both tables
            apart = f" AND NOT EXISTS (SELECT 1 FROM {sql.staged} {STAGED} WHERE {sql.same_id()})"
            touched.append(sql.is_removed + apart * sql.has_twins)
        if self._recent and sql.row_id.is_key and self._count_older(touched) == replaced.rows:
            return
        if digest_of(self.staging.compared, *map(sql.rows, touched)) != replaced:
            self._refuse_altered_staging()
            raise OvertakenError(_CHANGED)

    def verify(self) -> None:
        """Every row in scope must be as it was compared, whatever triggers and other writers have done."""
        sql, expected, written, compared = (
            self.sql,
            self._total("expected"),
            self._total("written"),
            self.staging.compared,
        )
        is_filtered = self.staging.where or any(one.where for one in self._settled)
        if self._recent and not is_filtered:  # a row that nobody has written since it was read is still equal
            older = self._count_older(sql.covered) - sum(one.rows for one in self._settled)
            left = self.session.count(f"{sql.target} WHERE {sql.is_removed}") if sql.counts.removed else 0
            newer = [sql.rows(f"{one} AND {self._recent}") for one in sql.covered]
            if not left and older == expected.rows - written.rows and digest_of(compared, *newer) == written:
                return
        if digest_of(compared, *sql.unsettled()) != expected or not sql.has_settled_rows_unchanged():
            raise _UnexpectedRowsError(self, column_digests(compared, *map(sql.rows, sql.covered)))

    def explain(self, found: list[Digest]) -> TieoutError:
        """Call it after the rollback."""
        self._refuse_altered_staging()
        compared, sql = self.staging.compared, self.before
        as_staged = sql.as_published()
        read = digest_of(compared, *sql.unsettled(as_staged)) + Digest(sum(one.rows for one in self._settled))
        if read != self.staging.digest or not sql.has_settled_rows_unchanged():
            return OvertakenError(_CHANGED)
        # A merge's keys may also find rows that are not its own.
        others = (
            [sql.rows(sql.listed_in(sql.removals, f"{KEEP} < 0"))] if sql.removals and not self.staging.added else []
        )
        wanted = column_digests(compared, as_staged, *others)
        names = [pair.name for pair, one, other in zip(compared, wanted, found, strict=True) if one != other]
        if wanted[0].rows != found[0].rows:
            what = f"hold {found[0].rows:,} rows in this run's scope, and not {wanted[0].rows:,}"
        else:
            what = f"alter {', '.join(names[:8]) or 'the rows'} as it is written"
        cause = "A trigger, a rule, a default or a collation can do that"
        return RefusedError("altered", f"the target would {what}. {cause}")

    def record(self, linked: Sequence[Staging]) -> None:
        kept = self.rewrite.undo_name.name if self.staging.undo_seconds and self.rewrite.needs_old_rows else None
        table, key = self.sql.table, set(self.staging.key)
        is_all_compared = len(self.staging.compared) == len(table.columns) and (not key or key == set(table.key))
        left = self.sql.whole_rows(kept, table.columns) if kept and not is_all_compared else None
        group = {one.destination.table: one.state.run_id or "" for one in linked}
        self.control.write(self.staging, self.state, undo_table=kept, whole_rows=left, linked=group)

    def drop_undo_table(self) -> None:
        with suppress(TieoutError):  # it expires too
            self.session.execute(f"DROP TABLE IF EXISTS {self.rewrite.undo_table}")

    @property
    def _recent(self) -> str | None:
        """True of the rows that were written since the target was read, where the engine can tell."""
        marks = [one.mark for one in self.staging.change_sets if one.mark]
        return self.session.written_since(self.sql.target, min(marks, key=int)) if marks else None

    @property
    def _settled(self) -> list[Settled]:
        return [one.settled for one in self.staging.change_sets if one.settled]

    def _count_older(self, conditions: Sequence[str]) -> int:
        return sum(self.session.count(f"{self.sql.target} WHERE {one} AND NOT {self._recent}") for one in conditions)

    def _total(self, name: str) -> Digest:
        return sum((getattr(one, name) for one in self.staging.change_sets), Digest())

    def _refuse_altered_copy(self) -> None:
        """Settled rows have no checksum on record, so the target's own stand for them. `verify` proves those."""
        sql, compared, expected = self.sql, self.staging.compared, self.staging.digest
        if settled := sql.settled:
            rows = sql.in_scope(settled.settled.where)
            expected += digest_of(compared, *map(rows.within, settled.inside)) - Digest(settled.settled.rows)
        copy = SqlSource(self.session, sql.area.qualified(sql.whole_copy), self.staging.columns)
        found = digest_of(compared, copy)
        if found != expected and not sql.has_settled_rows_unchanged():
            raise OvertakenError(_CHANGED)
        guards.refuse_altered(expected, found)

    def _refuse_altered_staging(self) -> None:
        staged = SqlSource(self.session, f"{self.sql.staged} {STAGED}", self.staging.columns)
        guards.refuse_altered(self._total("written"), digest_of(self.staging.compared, staged))


def commit(session: Session, tables: Sequence[TableCommit]) -> None:
    """Tables that are referenced come first."""
    try:
        _attempt(session, tables)
    except RefusedError as refusal:
        culprit = next(one.rewrite for one in tables if one.staging.state.run_id == refusal.run_id)
        if refusal.guard == "constraint" and (cycle := _cycle(tables)):
            advice = "If new rows need each other, make one of those keys deferrable, or drop it for the load"
            named = RefusedError(
                refusal.guard, f"{refusal}, and foreign keys form the cycle {cycle}. {advice}", refusal.example
            )
            named.run_id = refusal.run_id
            raise named from None
        # An update can fail where an insert does not: swapped unique values, an identity, a trigger that stamps it.
        is_by_update = refusal.guard in ("constraint", "altered") and culprit.sql.counts.updated
        if not is_by_update or culprit.references or culprit.reinserts:
            raise
        if culprit.sql.table.hides_columns:  # a row that is put back would lose them
            raise
        culprit.reinserts = True
        commit(session, tables)


def _attempt(session: Session, tables: Sequence[TableCommit]) -> None:
    due: list[TableCommit] = []
    try:
        for table in tables if session.ddl_commits else ():
            table.alter()
        with guards.refusing(tables[0].staging), session.transaction():
            for table in sorted(tables, key=lambda one: one.control.target):
                table.control.lock()
            due = [table for table in tables if table.is_due()]
            _apply(session, due)
    except (_UnexpectedRowsError, RefusedError, OvertakenError) as error:
        for table in tables:
            table.drop_undo_table()
        if not isinstance(error, _UnexpectedRowsError):
            raise
        with guards.refusing(error.table.staging):
            raise error.table.explain(error.columns) from None
    for table in tables:
        if table.rewrite.needs_old_rows and not (table.staging.undo_seconds and table in due):
            table.drop_undo_table()


def _apply(session: Session, tables: Sequence[TableCommit]) -> None:
    if not tables:
        return
    own = [table.sql.table for table in tables]
    for table in tables:
        session.lock(table.sql.table.name)
        table.rewrite.is_removing = table.sql.counts.removed > 0
        if not session.ddl_commits:
            table.alter()
    if _cycle(tables):
        session.execute(*session.defer_foreign_keys)
    rewritten = session.rewritten_rows(own)
    steps = [(one, one.refuse_if_stale) for one in tables]
    steps += [(one, one.rewrite.save_old_rows) for one in tables if one.rewrite.needs_old_rows]
    writing, removing = (
        [(one, one.rewrite.write) for one in tables],
        [(one, one.rewrite.remove) for one in tables[::-1]],
    )
    # Alone, old rows go first and free their unique values. Together, rows must point elsewhere before they can.
    if len(tables) > 1:
        steps += writing + removing
    elif tables[0].rewrite.to_itself:
        steps += [(tables[0], tables[0].rewrite.remove_leaves), *writing, *removing]
    else:
        steps += removing + writing
    for table, step in steps:
        with guards.refusing(table.staging):
            step()
    for table in tables:
        session.after_publishing(table.sql.table)
    others = session.rewritten_rows(own) - rewritten
    for sql in (table.sql for table in tables):  # a whole table is verified, so more writes to it hide nothing
        planned = sql.counts.updated + sql.counts.removed
        others[sql.target] = 0 if sql.covered == ["1 = 1"] else others[sql.target] - planned
    if +others and not any("cascade" in table.staging.allow for table in tables):
        ((name, rows),) = others.most_common(1)
        raise cascade(f"delete or change {rows:,} row(s) of {name}, through a foreign key or a trigger")
    for table in tables:
        table.verify()
        table.record([one.staging for one in tables] if len(tables) > 1 else ())


def _cycle(tables: Sequence[TableCommit]) -> str:
    return " → ".join(
        name.name for name in linked.cycle({one.sql.table.name: one.rewrite.references for one in tables})
    )


def _overlaps(mine: Staging, other: Staging) -> bool:
    """As far as their scopes show. Where only the rows can tell, the checks before and after writing do."""
    if mine.undoes or other.undoes:
        return True
    is_apart = any(a.is_apart_from(b) for a in (*mine.scope, *mine.window) for b in (*other.scope, *other.window))
    if mine.origin == other.origin:  # a row that moved between their days could go back
        return not is_apart or any(one.displaces for one in mine.change_sets)
    is_unfiltered = any(one.mode == "replace" and not one.where for one in (mine, other))
    return not is_apart and (is_unfiltered or (mine.where is not None and mine.where == other.where))
