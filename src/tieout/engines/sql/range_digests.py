"""Asking a server for digests of key ranges, and for their figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tieout.engines.protocols import Source
from tieout.engines.sql.digest_dialect import RANGE_BYTES, Cell, DigestDialect, line_width
from tieout.engines.sql.source import SqlSource, condition
from tieout.model.selection import ROW_COUNT, Figure, Filter, RangeDigest
from tieout.types.column import Column, Kind, require

_MOST_ROWS = 8_000
_RANGES_PER_QUERY = 64
_QUERY_BYTES = 500_000


@dataclass(frozen=True)
class SqlRangeDigests:
    table: SqlSource
    dialect: DigestDialect
    columns: tuple[Column, ...]
    key: tuple[Column, ...]

    @classmethod
    def of(cls, table: Source, names: Sequence[str], key: Sequence[str]) -> "SqlRangeDigests | None":
        """None unless the table's primary key starts with the first of `key`, so that a range costs no full scan."""
        if not (isinstance(table, SqlSource) and (dialect := table.session.digest_dialect)):
            return None
        is_plain = table.repeatable and not table.relation.startswith("(")  # as where some columns are hidden
        if not (is_plain and key and table.key[:1] == tuple(key[:1])):
            return None
        columns, keys = (tuple(require(table.columns, name, "key") for name in some) for some in (names, key))
        is_in_ranges = dialect.can_order(keys[0]) and not keys[0].nullable
        can_digest = is_in_ranges and all(map(dialect.can_spell, columns))
        return cls(table, dialect, columns, keys) if can_digest else None

    @property
    def most_rows(self) -> int:
        return min(_MOST_ROWS, RANGE_BYTES // line_width(self.columns))

    def cuts(self, after: str | None, step: int, count: int) -> list[str]:
        session, first = self.table.session, self.key[0]
        name = session.quote(first.name)
        start = "1 = 1" if after is None else f"{name} > {session.value(first, after)}"
        query = self.dialect.cuts(self.table.only(first), name, start, step, count)
        found = SqlSource(session, f"({query}) AS cuts", (Column("place", Kind.INTEGER), replace(first, name="cut")))
        rows = [row for batch in found.read(["place", "cut"]) for row in batch.to_pylist()]
        return [row["cut"] for row in sorted(rows, key=lambda row: int(row["place"]))]

    def digests(self, ranges: Sequence[Filter], figures: Sequence[Figure] = ()) -> list[RangeDigest]:
        session, table = self.table.session, self.table
        key = ", ".join(session.quote(column.name) for column in self.key)
        tests = (" AND ".join([*table.conditions, condition(session, table.columns, one)]) for one in ranges)
        return self._digests(
            [self.dialect.in_key_order(table.relation, one, key, self.most_rows + 1) for one in tests], figures
        )

    def in_load_order(self, rows: int, figures: Sequence[Figure]) -> Iterator[RangeDigest]:
        """The whole of a table that has about this many rows, a few pages to a digest. The first come soon."""
        session, name = self.table.session, self.table.relation
        assert self.dialect.page_count
        pages = int(session.execute(self.dialect.page_count.format(session.literal(name)))[0][0])
        step = max(1, pages * self.most_rows // (3 * rows))  # some pages hold more rows than others
        starts = pairwise([*range(0, pages or 1, step), None])
        parts = [self.dialect.in_pages(name, first or 0, end, self.most_rows + 1) for first, end in starts]
        size = 1
        while parts:
            yield from self._digests(parts[:size], figures)
            parts, size = parts[size:], min(size * 4, _RANGES_PER_QUERY)

    def _digests(self, ranges: Sequence[str], figures: Sequence[Figure]) -> list[RangeDigest]:
        """Each range is what follows FROM."""
        session, table = self.table.session, self.table
        named = ((column, session.quote(column.name)) for column in self.columns)
        cells = [Cell(column, name, session.as_text(column, name)) for column, name in named]
        never_null = {Figure("count", column.name) for column in table.columns if not column.nullable}
        asked = list(dict.fromkeys([ROW_COUNT, *(figure for figure in figures if figure not in never_null)]))
        results, expressions = table.aggregates(asked)
        listed = ", ".join([self.dialect.digest(cells), *map(session.as_text, results, expressions)])
        results = [Column("place", Kind.INTEGER), Column("digest", Kind.TEXT), *results]
        at_once, found = max(1, min(_RANGES_PER_QUERY, _QUERY_BYTES // len(listed))), []
        for start in range(0, len(ranges), at_once):
            for digest, *values in self._answers(listed, results, ranges[start : start + at_once]):
                given = dict(zip(asked, values, strict=True))
                rows = int(given[ROW_COUNT] or 0)
                profile = {figure: given[ROW_COUNT if figure in never_null else figure] for figure in figures}
                found.append(RangeDigest(rows, digest if rows <= self.most_rows else None, profile))
        return found

    def _answers(self, listed: str, results: Sequence[Column], ranges: Sequence[str]) -> list[list[str | None]]:
        """For each range, its digest and its figures. If the server cut anything short, none has a digest."""
        session = self.table.session
        queries = (f"SELECT {place}, {listed} FROM {rows}" for place, rows in enumerate(ranges))
        with session.errors():
            batches = list(session.stream(" UNION ALL ".join(queries), results))
        was_cut = self.dialect.was_cut and int(session.execute(self.dialect.was_cut)[0][0])
        answers = (
            row for batch in batches for row in zip(*(cells.to_pylist() for cells in batch.columns), strict=True)
        )
        by_place = {int(place): [None if was_cut else digest, *values] for place, digest, *values in answers}
        return [by_place[place] for place in range(len(ranges))]
