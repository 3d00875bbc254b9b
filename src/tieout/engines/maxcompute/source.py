"""A table's rows, read through the tunnel. A SELECT would show only the first 10,000."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import pyarrow as pa

from tieout.engines.batches import fetched, text_batch
from tieout.engines.files.rows import RowSource
from tieout.engines.maxcompute import types
from tieout.engines.maxcompute.project import MaxComputeProject
from tieout.model.selection import Filter
from tieout.types.column import Column, Kind, require


@dataclass(frozen=True)
class Download:
    project: MaxComputeProject
    table: Any
    columns: tuple[Column, ...]
    filters: tuple[Filter, ...] = ()  # they only spare the reading of other partitions

    def __call__(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        columns = [require(self.columns, name, self.project.label) for name in names]
        types.refuse_inexact(columns)

        def to_batch(rows: Sequence[Any]) -> pa.RecordBatch:
            return text_batch(list(map(types.as_text, columns, zip(*rows, strict=True))), names)

        with self.project.errors():
            rows = ([record[column.name] for column in columns] for reader in self._readers() for record in reader)
            yield from fetched(lambda count: list(islice(rows, count)), to_batch)

    def count(self) -> int:
        with self.project.errors():
            return sum(reader.count for reader in self._readers())

    def _readers(self) -> Iterator[Any]:
        is_partitioned = bool(self.table.table_schema.partitions)
        for spec in (part.partition_spec for part in self.table.partitions) if is_partitioned else [None]:
            held = dict(spec.items()) if spec else {}
            if all(held[one.column] in (one.values or ()) for one in self.filters if one.column in held):
                yield self.table.open_reader(spec, reopen=True, append_partitions=True)


@dataclass(frozen=True)
class TableSource(RowSource):
    batches: Download

    @classmethod
    def of(cls, project: MaxComputeProject, table: Any) -> Self:
        columns = tuple(
            replace(types.column(column.name, column.type.name), nullable=column.nullable is not False)
            for column in table.table_schema.columns
        )
        return cls(columns, Download(project, table, columns), identity=f"{project.place}/{table.name}")

    def within(self, wanted: Filter) -> "TableSource":
        column = require(self.columns, wanted.column, "window")
        named = replace(wanted, column=column.name)
        sparing = [named] if wanted.values is not None and not wanted.nulls and column.kind is Kind.TEXT else []
        download = replace(self.batches, filters=(*self.batches.filters, *sparing))
        return replace(self, batches=download, filters=(*self.filters, named))
