"""The file of differing rows: the one that `compare --out` names, and the one that a failed run stores."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from tieout.config.address import from_folder
from tieout.config.files import Format
from tieout.engines.files import formats
from tieout.engines.files.manifest import Layout
from tieout.engines.folder import Folder
from tieout.engines.spill import scratch_file
from tieout.errors import ConfigError, UnstorableError
from tieout.model.job import DifferingRows
from tieout.report.formatting import FORMULA_SIGNS
from tieout.types.cells import Cells, wrapped
from tieout.types.column import Column

_FORMATS: dict[str, Format] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
# Text that starts with an apostrophe gets another, so that taking one off always gives the value back.
_RUNS_AS_FORMULA = rf"^(['\t\r]|[\s\pZ]*[{re.escape(''.join(FORMULA_SIGNS))}])"
_NEGATIVE = r"^-\d+(\.\d+)?$"


def format_of(path: Path) -> Format:
    if found := _FORMATS.get(path.suffix.lower()):
        return found
    raise ConfigError(f"out: '{path.name}' must end in .csv, .jsonl or .parquet.")


def write_diff_file(path: Path, rows: DifferingRows) -> None:
    """The file appears whole, or not at all."""
    with as_file(rows, format_of(path)) as file:
        Folder(from_folder("", path.parent, "out")).put(path.name, file)


@contextmanager
def as_file(rows: DifferingRows, format: Format) -> Iterator[IO[bytes]]:
    columns, batches = rows.columns, rows.batches
    if format == "csv":
        names = _as_text(pa.array([column.name for column in columns])).to_pylist()
        columns = tuple(Column(name, column.kind) for name, column in zip(names, columns, strict=True))
        batches = (pa.record_batch(list(map(_as_text, batch.columns)), names) for batch in batches)
    with scratch_file() as file:
        try:
            formats.write(Layout(format, columns), batches, file)
        except UnstorableError as error:
            raise ConfigError(
                f"Cannot write the differing rows: {error.reason}. Use `compare --out` with .parquet."
            ) from None
        file.seek(0)
        yield file


def _as_text(cells: Cells) -> Cells:
    """An apostrophe in front keeps a spreadsheet from running text as a formula."""
    runs = pc.match_substring_regex(cells, _RUNS_AS_FORMULA)
    if not runs.true_count:
        return cells
    return pc.if_else(pc.and_not(runs, pc.match_substring_regex(cells, _NEGATIVE)), wrapped(cells, "'"), cells)
