"""A cursor's rows, kept on disk as text: a column's kind is known only when all its values have been seen."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from tieout.engines.batches import fetched, text_batch
from tieout.engines.files.rows import RowSource
from tieout.engines.hook.values import ColumnValues
from tieout.engines.spill import Spill
from tieout.errors import ConfigError, ErrorKind, TransientError


def source_of(cursor: Any, sql: str, label: str) -> RowSource:
    if not cursor.description:
        raise ConfigError(f"{label}: the query gives no rows to read.")
    names = _without_table([str(field[0]) for field in cursor.description])
    held = [ColumnValues(name, str(field[1]), label) for name, field in zip(names, cursor.description, strict=True)]

    def fetch(count: int) -> Sequence[Any]:
        try:
            return list(cursor.fetchmany(count))
        except OSError as error:
            message = f"{label}: the connection broke off ({type(error).__name__})."
            raise TransientError(message, ErrorKind.NETWORK, place=label) from None

    def to_batch(rows: Sequence[Any]) -> pa.RecordBatch:
        by_column = zip(*(row.values() if isinstance(row, dict) else row for row in rows), strict=True)
        return text_batch([values.spelled(cells) for values, cells in zip(held, by_column, strict=True)], names)

    spill, by_name = Spill(), dict(zip(names, held, strict=True))
    for batch in fetched(fetch, to_batch):
        spill.append(batch)

    def batches(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (text_batch([by_name[name].settled(batch[name]) for name in wanted], wanted) for batch in spill)

    return RowSource(tuple(values.column for values in held), batches, sum(spill.lengths), sql=sql)


def _without_table(names: list[str]) -> list[str]:
    """Hive calls a column `orders.id`."""
    tables = {name.partition(".")[0] for name in names}
    is_prefixed = len(tables) == 1 and all("." in name for name in names)
    return [name.partition(".")[2] for name in names] if is_prefixed else names
