"""The statements that bring staged rows into an existing table. They run inside the publishing transaction."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TypeAlias

from tieout.engines import guards
from tieout.engines.sql import hierarchy
from tieout.engines.sql.session import Session, Table, TableName, staged_alias
from tieout.engines.sql.source import SqlSource, condition
from tieout.engines.sql.staging_names import PREFIX
from tieout.errors import RefusedError, TieoutError
from tieout.model.staging import Staging
from tieout.types.column import Kind

# Which parts of a key are NULL. Matching one pattern at a time keeps plain `=`, and so indexes and hash joins.
NullPattern: TypeAlias = Sequence[bool]
_CHILD = f"{PREFIX}child"  # an alias that no target can have as its name
_USUAL_DEPTH = 20  # of a hierarchy. Where one statement can take the rest, a longer chain is left to it


class Rewrite:
    def __init__(self, session: Session, table: Table, staged: SqlSource, staging: Staging) -> None:
        self.session, self.table, self.staging = session, table, staging
        self.target, self.staged = session.qualified(table.name), staged.as_table
        self.alias = staged_alias(self.target)
        self.names = [session.quote(column.name) for column in staging.columns if not column.generated]
        self.key = [session.quote(name) for name in staging.key]
        self.scope = " AND ".join(condition(session, table.columns, part) for part in staging.scope) or "1 = 1"
        self.key_pairs = [pair for name in staging.key for pair in staging.compared if pair.target.name == name]
        self.references = session.references(table)
        self.to_itself = [reference for reference in self.references if reference.table == table.name]

    def prepare(self, staged: TableName) -> None:
        if self.session.indexes_staging and self.references and self.key and self.staging.mode == "replace":
            index = self.session.quote(f"{staged.name}_key")
            with suppress(TieoutError):  # it only saves time, and a retry has made it already
                self.session.execute(
                    f"CREATE INDEX {index} ON {self.session.qualified(staged)} ({', '.join(self.key)})"
                )

    def adopt_keys(self, staged: TableName) -> None:
        if self.key_pairs and (self._in_place or self.staging.scope):
            self.session.execute(*self.session.adopt_keys(self.target, self.session.qualified(staged), self.key_pairs))

    @property
    def _in_place(self) -> bool:
        """Rows that other tables point at are changed, never deleted and put back."""
        return self.staging.mode == "merge" or bool(self.references and self.key)

    def clear(self) -> None:
        if self.staging.mode == "replace":
            guards.refuse_shrinking(self.staging, self._count(f"{self.target} WHERE {self.scope}"))
        if not self._in_place:
            self._delete(self.scope)
            for pattern in self._patterns if self.staging.scope and self.key else ():
                self._delete(self._is_staged(pattern, exactly=True))  # old copies of rows that moved into the window

    def fill(self) -> None:
        if self._in_place:
            self._upsert()
        else:
            self._insert("1 = 1")

    def prune(self) -> None:
        if self._gone:
            self._delete(self._gone)

    def prune_leaves(self) -> None:
        """In a table that points at itself, the old rows that can go before any other has changed."""
        if self._gone:
            self._delete_leaves(self._gone)

    @cached_property
    def _gone(self) -> str | None:
        """True of the rows that a replace in place must remove."""
        if not self._in_place or self.staging.mode != "replace":
            return None
        staged = f"{self.staged} {self.alias}"
        absent = (f"NOT EXISTS (SELECT 1 FROM {staged} WHERE {self._match(p)})" for p in self._patterns)
        return " AND ".join([self.scope, *absent])

    def written(self) -> list[SqlSource]:
        """The rows of the target that now stand for the staged ones."""
        if self.staging.mode == "merge":
            return [self._rows(self._is_staged(pattern)) for pattern in self._patterns]
        return [self._rows(self.scope)]

    def displaces(self) -> bool:
        """Whether rows outside the scope have staged keys."""
        outside = f"{self.target} WHERE CASE WHEN {self.scope} THEN 0 ELSE 1 END = 1"
        return any(self._count(f"{outside} AND {self._is_staged(pattern)}") for pattern in self._patterns)

    def _upsert(self) -> None:
        # An update frees unique values for new rows, unless it may have to point at one of them.
        for step in (self._insert_new, self._update) if self.to_itself else (self._update, self._insert_new):
            for pattern in self._patterns:
                step(pattern)

    def _update(self, pattern: NullPattern) -> None:
        quote = self.session.quote
        # Where both sides ignore case, 'Oak' is the row that was 'oak', and its key has changed too.
        kept = {quote(p.target.name) for p in self.key_pairs if not (p.source.ignores_case and p.target.ignores_case)}
        kept |= {quote(column.name) for column in self.table.columns if column.fixed}
        if values := [name for name in self.names if name not in kept]:
            self.session.execute(self.session.update_from(self.target, self.staged, values, self._match(pattern)))

    def _insert_new(self, pattern: NullPattern) -> None:
        alike = self._has(f"{self.alias}.", pattern)
        new = f"{alike} AND NOT EXISTS (SELECT 1 FROM {self.target} WHERE {self._match(pattern)})"
        if self.to_itself and self.session.checks_each_row:
            ready = f"{new} AND {hierarchy.has_parents(self.session, self.to_itself, self.alias)}"
            self._repeat(f"{self.staged} {self.alias} WHERE {ready}", lambda: self._insert(ready))
        self._insert(new)

    def _repeat(self, rows: str, step: Callable[[], object]) -> None:
        """Takes a hierarchy one level at a time. A trigger could undo a step, so there are no more steps than rows."""
        most = self._count(self.target) + self.staging.digest.rows if self.session.checks_each_row else _USUAL_DEPTH
        for _ in range(most):
            if not self._count(rows):
                return
            step()

    def _insert(self, where: str) -> None:
        self.session.execute(*self.session.insert_from(self.target, self.staged, self.names, where))

    def _delete(self, where: str) -> None:
        if self.to_itself:
            self._delete_leaves(where)
        self._delete_at_once(where)

    def _delete_leaves(self, where: str) -> None:
        leaves = f"{where} AND {hierarchy.has_no_children(self.session, self.to_itself)}"
        self._repeat(f"{self.target} WHERE {leaves}", lambda: self._delete_at_once(leaves))

    def _delete_at_once(self, where: str) -> None:
        if "cascade" not in self.staging.allow:
            self._refuse_cascade(where)
        self.session.execute(self.session.delete_where(self.target, where))

    def _refuse_cascade(self, where: str) -> None:
        quote, inherited = self.session.quote, self.session.inherited(self.table)
        if inherited and (rows := self._count(f"{self.target} WHERE {where} AND {inherited}")):
            raise RefusedError(
                "cascade",
                f"replacing the target would delete {rows:,} row(s) of tables that inherit from it. "
                "If that is meant, allow 'cascade'",
            )
        for reference in self.references:
            if not reference.cascades:
                continue
            if reference.table == self.table.name and where == "1 = 1":
                continue
            link = zip(map(quote, reference.columns), map(quote, reference.referenced), strict=True)
            linked = " AND ".join(f"{self.target}.{b} = {_CHILD}.{a}" for a, b in link)
            doomed = f"{self.target} WHERE {where} AND {linked}"
            if rows := self._count(
                f"{self.session.qualified(reference.table)} {_CHILD} WHERE EXISTS (SELECT 1 FROM {doomed})"
            ):
                raise RefusedError(
                    "cascade",
                    f"replacing the target would delete or change {rows:,} row(s) of {reference.table}, "
                    "through a foreign key. If that is meant, allow 'cascade'",
                )

    @cached_property
    def _patterns(self) -> list[NullPattern]:
        if not self.staging.null_keys:
            return [[False] * len(self.key)]
        flags = ", ".join(f"CASE WHEN {name} IS NULL THEN 1 ELSE 0 END" for name in self.key)
        rows = self.session.execute(f"SELECT DISTINCT {flags} FROM {self.staged} s")
        return [[bool(int(flag)) for flag in row] for row in rows]

    def _has(self, owner: str, pattern: NullPattern) -> str:
        parts = zip(self.key, pattern, strict=True)
        return " AND ".join(f"{owner}{name} IS {'' if null else 'NOT '}NULL" for name, null in parts)

    def _match(self, pattern: NullPattern) -> str:
        t, s = self.target, self.alias
        return " AND ".join(
            f"{t}.{name} IS NULL AND {s}.{name} IS NULL" if null else f"{t}.{name} = {s}.{name}"
            for name, null in zip(self.key, pattern, strict=True)
        )

    def _is_staged(self, pattern: NullPattern, exactly: bool = False) -> str:
        """With `exactly`, 'oak' does not stand for 'Oak' unless the source too takes them for the same."""
        present = [name for name, null in zip(self.key, pattern, strict=True) if not null]
        strict = (p for p in self.key_pairs if exactly and p.source.kind is Kind.TEXT and not p.source.padded)
        folded = {self.session.quote(p.target.name) for p in strict if p.target.ignores_case > p.source.ignores_case}
        present += [self.session.verbatim(name) for name in present if name in folded]
        if not present:
            return self._has("", pattern)
        among = self.session.among(self.target, present, self.staged, self._has(f"{self.alias}.", pattern))
        return f"{self._has('', pattern)} AND {among}"

    def _rows(self, where: str) -> SqlSource:
        return SqlSource(self.session, self.target, self.table.columns, conditions=(where,))

    def _count(self, rows: str) -> int:
        return int(self.session.execute(f"SELECT {self.session.aggregate('count', None)} FROM {rows}")[0][0])
