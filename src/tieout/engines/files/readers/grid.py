"""The cells of a CSV file or a sheet, less the rows that are blank or that the settings leave out."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from tieout.config.files import FileReading
from tieout.engines.files.readers.csv_rows import LINE, OnRagged
from tieout.engines.files.readers.header import Header
from tieout.engines.files.readers.type_inference import trimmed
from tieout.errors import ConfigError
from tieout.types.cells import concatenated
from tieout.types.column import Column, Kind, require

UNNAMED_FIRST = "column_1"  # pandas and R leave the name of their index empty


@dataclass(frozen=True)
class Grid:
    where: str
    unit: str  # what its users call a row's place: "line" or "row"
    header: Header
    cells: Callable[[OnRagged], Iterator[pa.RecordBatch]]  # below the header, with LINE as the last column
    delimiter: str = ""
    stored: Mapping[str, type] | None = None  # in a sheet, the columns with cells that are stored as int or float

    @property
    def names(self) -> list[str]:
        return [self.header.names[0] or UNNAMED_FIRST, *filter(None, self.header.names[1:])]

    def rows(self, settings: FileReading) -> Iterator[tuple[pa.RecordBatch, pa.Array]]:
        """Batches under their columns' names, each with its rows' lines."""
        kept = [place for place, name in enumerate(self.header.names) if name or not place]
        unnamed = [place for place, name in enumerate(self.header.names) if place and not name]
        present = [Column(name, Kind.TEXT) for name in self.names]
        skipped = {
            kept[present.index(require(present, name, "file.skip_if"))]: "|".join(map(re.escape, values))
            for name, values in settings.skip_if.items()
            if values
        }
        for batch in self._above_the_footer(settings.skip_last or 0):
            for place, values in skipped.items():
                pattern = "(?s)^(?:{})$".format(values.replace(r"\*", ".*"))
                batch = batch.filter(pc.invert(pc.match_substring_regex(trimmed(batch[place]).fill_null(""), pattern)))
            for place in unnamed:
                if trimmed(batch[place]).null_count < len(batch):
                    raise ConfigError(
                        f"{self.where}: column {place + 1} has values, but no name in row {self.header.place + 1}. "
                        "Name it. If the header is another row, set 'file.skip_rows'."
                    )
            if len(batch):
                yield batch.select(kept).rename_columns(self.names), batch[LINE]

    def _above_the_footer(self, count: int) -> Iterator[pa.RecordBatch]:
        """Drop the last `count` rows, which need not have the header's number of cells."""
        ragged: dict[int, ConfigError] = {}

        def note(line: int, error: ConfigError) -> None:
            ragged[line] = error
            if len(ragged) > count:
                raise ragged[min(ragged)]

        held: list[pa.RecordBatch] = []
        for batch in map(_without_blank_rows, self.cells(note)):
            rows = concatenated([*held, batch]) if count else batch
            cut = max(len(rows) - count, 0)
            held = [rows[cut:]]
            yield rows[:cut]
        if ragged:
            footer = sorted([*ragged, *(line for rows in held for line in rows[LINE].to_pylist())])[-count:]
            if min(ragged) < footer[0]:
                raise ragged[min(ragged)]
            yield from (rows.filter(pc.less(rows[LINE], footer[0])) for rows in held)


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A spreadsheet saves a blank row as a row of delimiters. A single column's "" is a value."""
    if not trimmed(batch[0]).null_count:
        return batch
    filled = reduce(pc.or_, (trimmed(cells).is_valid() for cells in batch.columns[:-1]))
    return batch.filter(pc.or_kleene(filled, pc.equal(batch[0], "")) if batch.num_columns == 2 else filled)
