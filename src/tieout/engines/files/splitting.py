"""Dividing rows among files: by group, by number, or both."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from tieout.engines.files.rows import gathered
from tieout.engines.spill import Spill
from tieout.errors import ConfigError
from tieout.types.cells import concatenated

MAX_FILES = 10_000
_SORTED_BYTES = 16_000_000
Group: TypeAlias = tuple[str | None, ...]
BatchStream: TypeAlias = Iterable[pa.RecordBatch]


def split(
    batches: BatchStream, by: Sequence[str], max_rows: int | None
) -> Iterator[tuple[Group, int | None, BatchStream]]:
    """One file after another, each with its group and its page. Use up each before asking for the next."""
    count = 0
    for group, rows in _groups(batches, by) if by else [((), batches)]:
        for page, some in _pages(rows, max_rows) if max_rows else [(None, rows)]:
            _refuse_too_many(count := count + 1)
            yield group, page, some


def _pages(batches: BatchStream, max_rows: int) -> Iterator[tuple[int | None, BatchStream]]:
    def numbered() -> Iterator[tuple[int, pa.RecordBatch]]:
        done = 0
        for batch in batches:
            _refuse_too_many(-(-(done + len(batch)) // max_rows))
            while len(batch):
                piece = batch[: max_rows - done % max_rows]
                yield done // max_rows, piece
                done, batch = done + len(piece), batch[len(piece) :]

    page = None
    for page, pieces in groupby(numbered(), itemgetter(0)):
        yield page, map(itemgetter(1), pieces)
    if page is None:
        yield 0, ()


def _groups(batches: BatchStream, by: Sequence[str]) -> Iterator[tuple[Group, BatchStream]]:
    """The rows wait on disk, so only one file is open at a time however many groups there are."""
    spill, pieces = Spill(), dict[Group, list[int]]()
    for batch in map(concatenated, gathered(batches, _SORTED_BYTES)):
        for group, piece in _sorted(batch, by):
            pieces.setdefault(group, []).append(spill.append(piece))
            _refuse_too_many(len(pieces))
    for group, indices in pieces.items():
        yield group, map(spill.__getitem__, indices)


def _sorted(batch: pa.RecordBatch, by: Sequence[str]) -> Iterator[tuple[Group, pa.RecordBatch]]:
    """NULL is a group like any other, and each group keeps its rows' order."""
    keys = [f"key{place}" for place in range(len(by))]
    table = pa.table([*(batch[name] for name in by), np.arange(len(batch))], [*keys, "row"])
    found = table.group_by(keys, use_threads=False).aggregate([("row", "list")])
    for *group, rows in zip(*(found[key].to_pylist() for key in keys), found["row_list"], strict=True):
        yield tuple(group), batch.take(rows.values)


def _refuse_too_many(count: int) -> None:
    if count > MAX_FILES:
        raise ConfigError(f"An output is limited to {MAX_FILES:,} files. Use fewer groups, or more rows in a file.")
