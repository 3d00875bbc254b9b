"""An existing table and its staged change set, in SQL: the rows in scope, those that change, and the result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from tieout.engines.batches import text_batch
from tieout.engines.checksums import digest_of
from tieout.engines.sql.loading import StagingArea
from tieout.engines.sql.session import STAGED, RowId, Session, Table
from tieout.engines.sql.settled import SettledRanges
from tieout.engines.sql.source import SqlSource, condition
from tieout.model.staging import KEEP, Changes, Digest, Staging, row_id_names
from tieout.types.column import Column, Pair

CHANGE = "_tieout_change"  # in an undo table: what happened to the row


@dataclass(frozen=True)
class ChangeSetSql:
    """Conditions are on the target's rows, which go by the table's full name."""

    area: StagingArea
    table: Table
    staging: Staging

    @property
    def session(self) -> Session:
        return self.area.session

    @cached_property
    def target(self) -> str:
        return self.session.qualified(self.table.name)

    @cached_property
    def row_id(self) -> RowId:
        """A column that this run adds is no part of it."""
        known = tuple(column for column in self.table.columns if column.name not in self.staging.added)
        return self.session.row_id(replace(self.table, columns=known))

    @cached_property
    def id_names(self) -> list[str]:
        return row_id_names(self.row_id.columns)

    @cached_property
    def counts(self) -> Changes:
        return sum((one.counts for one in self.staging.change_sets), Changes())

    @cached_property
    def staged(self) -> str:
        return self.area.union([staged.name for staged in self.staging.tables])

    @cached_property
    def removals(self) -> str | None:
        names = [one.removals for one in self.staging.change_sets if one.removals]
        return self.area.union(names) if names else None

    @property
    def whole_copy(self) -> str:
        """The name of the table of all rows in scope, which exists if somebody has asked for it."""
        return f"{self.staging.tables[0].name[:-6]}000000"

    @property
    def has_twins(self) -> bool:
        return any(one.has_twins for one in self.staging.change_sets)

    @cached_property
    def window(self) -> str:
        columns = (*self.table.columns, *(c for c in self.staging.columns if c.name in self.staging.added))
        return " AND ".join(condition(self.session, columns, one) for one in self.staging.scope) or "1 = 1"

    def scope(self, keys: Sequence[str] = (), outside: bool = False) -> list[str]:
        """Conditions that share no row. Joined with OR, they would cost the engine its indexes and hash joins."""
        present = {column.name for column in self.table.columns}
        # No row has a value yet in a column that this run adds.
        window = self.window if all(one.column in present for one in self.staging.scope) else "1 = 0"
        test = f"CASE WHEN {window} THEN 0 ELSE 1 END = 1" if outside else window
        test += f" AND (\n{self.staging.where}\n)" if self.staging.where else ""  # line breaks end a comment
        if not keys:
            return [test]
        if any(name not in present for name in self.staging.key):
            return ["1 = 0"]
        nulls = " OR ".join(f"{self.target}.{self.session.quote(name)} IS NULL" for name in self.staging.key)
        found = self.session.among(*self._keys, self.area.union(keys))
        return [f"{test} AND {found}"] + [f"{test} AND ({nulls})"] * self.staging.null_keys

    def lacks_key_in(self, keys: str) -> str:
        is_present = {column.name for column in self.table.columns} >= set(self.staging.key)
        return self.session.not_among(*self._keys, self.area.qualified(keys)) if is_present else "1 = 1"

    @property
    def _keys(self) -> tuple[list[str], list[str]]:
        """The key of a target row and of a staged one, each in the form that finds every spelling."""
        own, theirs = (
            [self.session.comparable(p, f"{owner}.{self.session.quote(p.target.name)}") for p in self.staging.key_pairs]
            for owner in (self.target, STAGED)
        )
        return own, theirs

    @cached_property
    def covered(self) -> list[str]:
        """The scope, and for a merge only its keys and its settled ranges."""
        if not (self.settled and self.staging.mode == "merge"):
            return self._by_keys
        rows = self.in_scope(self.settled.settled.where)
        return self._by_keys + [" AND ".join(rows.within(one).conditions) for one in self.settled.inside]

    @property
    def _by_keys(self) -> list[str]:
        return self.scope([one.keys for one in self.staging.change_sets if one.keys])

    @cached_property
    def settled(self) -> SettledRanges | None:
        parts = [one.settled for one in self.staging.change_sets if one.settled]
        return SettledRanges.read(self.area, parts) if parts else None

    def in_scope(self, where: str | None) -> SqlSource:
        (test,) = replace(self, staging=replace(self.staging, where=where)).scope()
        whole = SqlSource(self.session, self.target, self.table.columns, self.table.key, estimate=self.table.estimate)
        return replace(whole, conditions=(test,)) if where or self.staging.scope else whole

    def unsettled(self, rows: SqlSource | None = None) -> list[SqlSource]:
        """Of these rows, or else of the covered ones, those that were compared by their checksum."""
        tables = [rows] if rows else list(map(self.rows, self._by_keys))
        return [table.within(one) for table in tables for one in self.settled.outside] if self.settled else tables

    def has_settled_rows_unchanged(self) -> bool:
        return not self.settled or self.settled.are_unchanged(self.in_scope(self.settled.settled.where))

    def same_id(self, owner: str = STAGED) -> str:
        ids = zip(self.row_id.expressions, self.id_names, strict=True)
        return " AND ".join(f"{own} = {owner}.{name}" for own, name in ids)

    def listed_in(self, table: str, where: str = "1 = 1") -> str:
        return self.session.among(self.row_id.expressions, [f"{STAGED}.{name}" for name in self.id_names], table, where)

    @property
    def is_updated(self) -> str:
        return self.listed_in(self.staged)

    @property
    def is_removed(self) -> str:
        return self.listed_in(self.removals, f"{KEEP} >= 0") if self.removals else "1 = 0"

    def numbered_removals(self, columns: Sequence[Column]) -> str:
        """The rows whose id is to be removed. Where rows share an id, those that stay are marked 'kept'."""
        ids = ", ".join(f"{STAGED}.{name}" for name in self.id_names)
        rank = f"row_number() OVER (PARTITION BY {ids} ORDER BY {ids})" if self.has_twins else "1"
        change = f"CASE WHEN {rank} > {KEEP} THEN 'removed' ELSE 'kept' END AS {CHANGE}"
        joined = f"{self.target} JOIN {self.removals} {STAGED} ON {self.same_id()}"
        return f"SELECT {self.cells(columns)}, {ids}, {change} FROM {joined} WHERE {KEEP} >= 0"

    def cells(self, columns: Iterable[Column]) -> str:
        """A select list from the target. A column that it does not have yet is NULL."""
        present = {column.name for column in self.table.columns}
        names = ((self.session.quote(column.name), column.name in present) for column in columns)
        return ", ".join(f"{self.target}.{name}" if is_there else f"NULL AS {name}" for name, is_there in names)

    def rows(self, where: str) -> SqlSource:
        return SqlSource(self.session, self.target, self.table.columns, conditions=(where,))

    def whole_rows(self, keys: str, columns: Sequence[Column]) -> Digest:
        """The checksum of the rows in scope that have these keys, or with no key of them all."""
        chosen = self.scope([keys] if self.staging.key else ())
        return digest_of([Pair(column, column) for column in columns], *map(self.rows, chosen))

    def read_with_ids(self, where: str) -> Iterator[pa.RecordBatch]:
        present = {column.name: column for column in self.table.columns}
        columns = [column for column in self.staging.columns if column.name in present]
        asked = {f"{self.target}.{self.session.quote(column.name)}": column for column in columns}
        asked = dict(zip(self.row_id.expressions, self.row_id.columns, strict=True)) | asked  # a key is read once
        names = [*(column.name for column in self.staging.columns), *self.id_names]
        wanted = [
            *(f"{self.target}.{self.session.quote(c.name)}" for c in self.staging.columns),
            *self.row_id.expressions,
        ]
        for batch in self.rows(where).stream(list(asked.values()), list(asked)):
            found = dict(zip(asked, batch.columns, strict=True))
            yield text_batch(
                [found[one] if one in found else pa.nulls(len(batch), pa.string()) for one in wanted], names
            )

    def as_published(self) -> SqlSource:
        """The rows in scope as they would be: the staged ones, and those of the target that stay as they are."""
        columns = tuple(replace(column, nullable=True) for column in self.staging.columns)
        listed = ", ".join(self.session.quote(column.name) for column in columns)
        tables = [*[self.staged] * bool(self.counts.updated), *filter(None, [self.removals])]
        stays = "".join(f" AND NOT EXISTS (SELECT 1 FROM {table} {STAGED} WHERE {self.same_id()})" for table in tables)
        queries = [f"SELECT {listed} FROM {self.staged} {STAGED}"]
        queries += [f"SELECT {self.cells(columns)} FROM {self.target} WHERE {one}{stays}" for one in self.covered]
        if self.has_twins:
            same = " AND ".join(f"twins.{name} = {STAGED}.{name}" for name in self.id_names)
            kept = f"{CHANGE} = 'kept' AND NOT EXISTS (SELECT 1 FROM {self.staged} {STAGED} WHERE {same})"
            queries.append(f"SELECT {listed} FROM ({self.numbered_removals(columns)}) twins WHERE {kept}")
        return SqlSource(self.session, f"({' UNION ALL '.join(queries)}) AS staged", columns)
