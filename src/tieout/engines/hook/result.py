"""A cursor's rows, kept on disk as text: a column's kind is known only when all its values have been seen."""

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from tieout.engines.batches import fetched, text_batch
from tieout.engines.files.rows import RowSource, scratch_file
from tieout.engines.hook.values import Values
from tieout.errors import ConfigError, TransientError


def source_of(cursor: Any, sql: str, label: str) -> RowSource:
    if not cursor.description:
        raise ConfigError(f"{label}: the query gives no rows to read.")
    names = _without_table([str(field[0]) for field in cursor.description])
    held = [Values(name, str(field[1]), label) for name, field in zip(names, cursor.description, strict=True)]

    def fetch(count: int) -> Sequence[Any]:
        try:
            return list(cursor.fetchmany(count))
        except OSError as error:  # the network's, not to be taken for the disk's
            raise TransientError(f"{label}: the connection broke off ({type(error).__name__}).") from None

    def to_batch(rows: Sequence[Any]) -> pa.RecordBatch:
        by_column = zip(*(row.values() if isinstance(row, dict) else row for row in rows), strict=True)
        return text_batch([values.spelled(cells) for values, cells in zip(held, by_column, strict=True)], names)

    with ExitStack() as stack:
        file, places, count = stack.enter_context(scratch_file()), [], 0
        for batch in fetched(fetch, to_batch):
            place = file.tell()
            places.append((file.write(batch.serialize()), place))
            count += len(batch)
        file.flush()
        columns, kept = tuple(values.column for values in held), stack.pop_all()
    schema, by_name = pa.schema((name, pa.string()) for name in names), dict(zip(names, held, strict=True))

    def batches(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for place in places:
            batch = pa.ipc.read_record_batch(pa.py_buffer(os.pread(file.fileno(), *place)), schema)
            yield text_batch([by_name[name].settled(batch[name]) for name in wanted], wanted)

    weakref.finalize(batches, kept.close)
    return RowSource(columns, batches, count, sql=sql)


def _without_table(names: list[str]) -> list[str]:
    """Hive calls a column `orders.id`."""
    tables = {name.partition(".")[0] for name in names}
    is_prefixed = len(tables) == 1 and all("." in name for name in names)
    return [name.partition(".")[2] for name in names] if is_prefixed else names
