"""The statements that apply a change set to its table. They run inside the publishing transaction."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tieout.engines.sql.publishing import hierarchy
from tieout.engines.sql.publishing.change_set import CHANGE, ChangeSetSql
from tieout.engines.sql.session import STAGED, Reference, TableName
from tieout.engines.sql.staging_names import PREFIX
from tieout.errors import RefusedError
from tieout.types.column import Column, Kind

_CHILD, _OLD = f"{PREFIX}child", f"{PREFIX}old"  # aliases that no target can have as its name
_USUAL_DEPTH = 20  # of a hierarchy. Where one statement can take the rest, a longer chain is left to it


def cascade(harm: str) -> RefusedError:
    return RefusedError("cascade", f"publishing would {harm}. If that is meant, allow 'cascade'")


class Rewrite:
    def __init__(self, sql: ChangeSetSql, undo_table: str) -> None:
        self.sql, self.session, self.staging, self.target = sql, sql.session, sql.staging, sql.target
        self.undo_name, self.undo_table = TableName(sql.area.schema, undo_table), sql.area.qualified(undo_table)
        self.writable = [column for column in sql.table.columns if not column.generated]
        self.names = self._quoted([column for column in sql.staging.columns if not column.generated])
        self.references = self.session.references(sql.table)
        self.to_itself = [reference for reference in self.references if reference.table == sql.table.name]
        self.is_removing = sql.counts.removed > 0
        self.reinserts = False  # updates rows by deleting them and putting them back

    @property
    def needs_old_rows(self) -> bool:
        counts = self.sql.counts
        is_wanted = self.staging.undo_seconds or self.sql.has_twins or self.reinserts
        return bool(is_wanted and counts.added + counts.updated + counts.removed)

    def create_undo_table(self) -> None:
        ids = [
            replace(column, name=name) for column, name in zip(self.sql.row_id.columns, self.sql.id_names, strict=True)
        ]
        change = self.session.plan([Column(CHANGE, Kind.TEXT, size=10)], ())
        wider = {column.name: column for column in self.staging.columns if column.name in self.staging.widened}
        columns = [wider.get(column.name, column) for column in self.sql.table.columns]
        verb = self.session.create_lasting(self.undo_name.schema)
        self.session.execute(self.session.create(self.undo_name, [*columns, *ids, *change], verb=verb))
        self.session.make_private(self.undo_name)

    def save_old_rows(self) -> None:
        """Keeps each row that is about to change, and enough of each new row to find it again."""
        sql, columns = self.sql, self.sql.table.columns
        into = f"INSERT INTO {self.undo_table}"
        if self.is_removing:
            self.session.execute(f"{into} {sql.numbered_removals(columns)}")
        if sql.has_twins:  # one id cannot remove some of its rows, so all go and the others come back
            self.remove()
            names = self._quoted(self.writable)
            self._insert(names, f"SELECT {', '.join(names)} FROM {self.undo_table} WHERE {CHANGE} = 'kept'")
        if sql.counts.updated:
            cells = f"{sql.cells(columns)}, {', '.join(sql.row_id.expressions)}, 'updated'"
            self.session.execute(f"{into} SELECT {cells} FROM {self.target} WHERE {sql.is_updated}")
        found_by = ", ".join(self._quoted([pair.target for pair in self.staging.key_pairs or self.staging.compared]))
        self.session.execute(f"{into} ({found_by}, {CHANGE}) SELECT {found_by}, 'new' FROM {sql.staged} {STAGED}")

    def write(self) -> None:
        # An update frees unique values for new rows, unless it may have to point at one of them.
        for step in (self._add, self._update) if self.to_itself else (self._update, self._add):
            step()

    def remove(self) -> None:
        if self.is_removing:
            self.remove_leaves()
            self._delete(self.sql.is_removed)
            self.is_removing = False

    def remove_leaves(self) -> None:
        """In a table that points at itself, the rows that can go before any other has changed."""
        if self.is_removing and self.to_itself:
            leaves = f"{self.sql.is_removed} AND {hierarchy.has_no_children(self.session, self.to_itself)}"
            self._repeat(f"{self.target} WHERE {leaves}", lambda: self._delete(leaves))

    def _update(self) -> None:
        if not self.sql.counts.updated:
            return None
        if self.reinserts:
            return self._reinsert()
        # Where both sides ignore case, 'Oak' is the row that was 'oak', and its key has changed too.
        kept = {pair.target.name for pair in self.staging.key_pairs if not pair.ignores_case}
        kept |= {column.name for column in self.sql.table.columns if column.fixed or column.generated}
        chosen = self.staging.updates or [column.name for column in self.staging.columns]
        if names := [name for name in chosen if name not in kept]:
            for reference in self.references if "cascade" not in self.staging.allow else ():
                if reference.on_update and (moving := set(reference.referenced) & set(names)):
                    self._refuse_children(reference, self._changes_any(sorted(moving)))
            quoted = list(map(self.session.quote, names))
            self.session.execute(self.session.update_from(self.target, self.sql.staged, quoted, self.sql.same_id()))
        return None

    def _reinsert(self) -> None:
        """Engines test unique values row by row, so an update cannot swap two. Own columns come back too."""
        copied = self.staging.updates or [column.name for column in self.staging.columns]
        cells = (f"{STAGED if c.name in copied else _OLD}.{self.session.quote(c.name)}" for c in self.writable)
        same = " AND ".join(f"{STAGED}.{name} = {_OLD}.{name}" for name in self.sql.id_names)
        joined = f"{self.sql.staged} {STAGED} JOIN {self.undo_table} {_OLD} ON {same} WHERE {CHANGE} = 'updated'"
        self.session.execute(
            *self.session.sparing_children(self.session.delete_where(self.target, self.sql.is_updated))
        )
        self._insert(self._quoted(self.writable), f"SELECT {', '.join(cells)} FROM {joined}")

    def _add(self) -> None:
        if not self.sql.counts.added:
            return
        new = f"{self.sql.staged} {STAGED} WHERE {STAGED}.{self.sql.id_names[0]} IS NULL"
        select = f"SELECT {', '.join(self.names)} FROM "
        referenced = list(map(self.session.quote, self.to_itself[0].referenced)) if self.to_itself else []
        if referenced and self.session.checks_each_row and set(referenced) <= set(self.names):
            same = " AND ".join(f"{self.target}.{name} = {STAGED}.{name}" for name in referenced)
            new += f" AND NOT EXISTS (SELECT 1 FROM {self.target} WHERE {same})"
            ready = f"{new} AND {hierarchy.has_parents(self.session, self.to_itself, STAGED)}"
            self._repeat(ready, lambda: self._insert(self.names, select + ready))
        self._insert(self.names, select + new)

    def _repeat(self, rows: str, step: Callable[[], object]) -> None:
        """Takes a hierarchy one level at a time. A trigger could undo a step, so there are no more steps than rows."""
        counts = self.sql.counts
        for _ in range(counts.added + counts.removed if self.session.checks_each_row else _USUAL_DEPTH):
            if not self.session.count(rows):
                return
            step()

    def _insert(self, names: Sequence[str], query: str) -> None:
        self.session.execute(*self.session.insert_from(self.target, names, query))

    def _delete(self, where: str) -> None:
        if "cascade" not in self.staging.allow:
            inherited = self.session.inherited(self.sql.table)
            if inherited and (rows := self.session.count(f"{self.target} WHERE {where} AND {inherited}")):
                raise cascade(f"delete {rows:,} row(s) of tables that inherit from the target")
            for reference in self.references:
                is_emptied = reference in self.to_itself and not self.sql.counts.unchanged + self.sql.counts.updated
                if reference.on_delete and not (is_emptied and self.sql.covered == ["1 = 1"]):
                    self._refuse_children(reference, where)
        self.session.execute(self.session.delete_where(self.target, where))

    def _changes_any(self, names: Sequence[str]) -> str:
        quoted = map(self.session.quote, names)
        differs = " OR ".join(f"CASE WHEN {self.target}.{n} = {STAGED}.{n} THEN 0 ELSE 1 END = 1" for n in quoted)
        return f"EXISTS (SELECT 1 FROM {self.sql.staged} {STAGED} WHERE {self.sql.same_id()} AND ({differs}))"

    def _refuse_children(self, reference: Reference, where: str) -> None:
        link = zip(
            map(self.session.quote, reference.columns), map(self.session.quote, reference.referenced), strict=True
        )
        linked = " AND ".join(f"{self.target}.{parent} = {_CHILD}.{child}" for child, parent in link)
        children = f"{self.session.qualified(reference.table)} {_CHILD}"
        if rows := self.session.count(
            f"{children} WHERE EXISTS (SELECT 1 FROM {self.target} WHERE {where} AND {linked})"
        ):
            raise cascade(f"delete or change {rows:,} row(s) of {reference.table}, through a foreign key")

    def _quoted(self, columns: Sequence[Column]) -> list[str]:
        return [self.session.quote(column.name) for column in columns]
