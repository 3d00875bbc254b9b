"""Rows in and out through COPY."""

import select
from collections.abc import Iterator, Sequence

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import pq
from pyarrow import csv

from tieout.engines.batches import BATCH_BYTES, text_batch
from tieout.types.cells import Cells, each, without_utc_mark, wrapped
from tieout.types.column import Column, Kind

_PARSE = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
_NULL = pc.JoinOptions("replace", r"\N")
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


def grow_buffer(connection: pq.abc.PGconn) -> None:
    """libpq reads 16 kB at a time until one message has made its buffer grow. It never shrinks again."""
    _start(connection, "SELECT pg_catalog.repeat(' ', 250000)")


def copy_out(connection: pq.abc.PGconn, sql: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
    names = [str(index) for index in range(len(columns))]
    header = ",".join(names).encode() + b"\n"  # without one, Arrow would strip a byte-order mark from the first value
    convert = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
        check_utf8=False,  # the server has
    )
    for chunk in _chunks(connection, f"COPY ({sql}) TO STDOUT (FORMAT csv)", header):
        reading = csv.ReadOptions(use_threads=False, block_size=len(chunk) + 1)
        for batch in csv.read_csv(pa.py_buffer(chunk), reading, _PARSE, convert).to_batches():
            cells = [
                without_utc_mark(c) if column.kind is Kind.INSTANT else c
                for column, c in zip(columns, batch.columns, strict=True)
            ]
            yield text_batch(cells, [column.name for column in columns])


def _chunks(connection: pq.abc.PGconn, statement: str, header: bytes) -> Iterator[bytearray]:
    """Straight from libpq: psycopg's own iterator takes half as long again."""
    _start(connection, statement)
    chunk, next_row = bytearray(header), connection.get_copy_data
    while True:
        size, row = next_row(1)
        if size > 0:
            chunk += row
            if len(chunk) >= BATCH_BYTES:
                yield chunk
                chunk = bytearray(header)
        elif size == 0:
            _receive(connection)
        else:
            break
    _raise_if_failed(connection)
    if len(chunk) > len(header):
        yield chunk


def _start(connection: pq.abc.PGconn, statement: str) -> None:
    connection.send_query_params(statement.encode(), None)  # this form takes only one statement
    while connection.flush():
        select.select([], [connection.socket], [])
    _raise_if_failed(connection)


def _receive(connection: pq.abc.PGconn) -> None:
    select.select([connection.socket], [], [])
    connection.consume_input()


def _raise_if_failed(connection: pq.abc.PGconn) -> None:
    failed = None
    while True:
        while connection.is_busy():
            _receive(connection)
        result = connection.get_result()
        if result is None or result.status == pq.ExecStatus.COPY_OUT:
            break
        if result.status == pq.ExecStatus.FATAL_ERROR:
            failed = failed or psycopg.errors.error_from_result(result)
    if failed:
        raise failed


def copy_in(connection: psycopg.Connection, table: str, columns: Sequence[Column], batch: pa.RecordBatch) -> None:
    """In COPY's text format, which the server reads faster than CSV with quotes."""
    *cells, last = (_escaped(_spelled(column, cells)) for column, cells in zip(columns, batch.columns, strict=True))
    ended = pc.binary_join_element_wise(last, "", "\n", options=_NULL)
    lines = pc.binary_join_element_wise(*cells, ended, "\t", options=_NULL)
    # FREEZE spares the first reader from rewriting every page.
    with connection.cursor().copy(f"COPY {table} FROM STDIN (FREEZE)".encode()) as copy:
        copy.write(memoryview(lines.buffers()[2]).cast("B")[: pc.sum(pc.binary_length(lines)).as_py() or 0])


def _escaped(cells: Cells) -> Cells:
    held = bytes(cells.buffers()[2] or b"")  # searching it whole is far quicker than cell by cell
    for special, escape in _ESCAPES.items():
        if special.encode() in held:
            cells = pc.replace_substring(cells, special, escape)
    return cells


def _spelled(column: Column, cells: Cells) -> Cells:
    if column.kind is Kind.BINARY:
        return wrapped(cells, r"\x")
    if column.kind is Kind.INTEGER and column.declared.startswith("bit"):
        return pc.ascii_lpad(each(cells, lambda text: f"{int(text):b}", where=r"^\d+$"), column.size, "0")
    return cells
