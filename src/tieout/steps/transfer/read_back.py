"""Reading a whole table's staging back: by digests where they show it equal to what was sent, or else row by row."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from tieout.engines.spill import Spill
from tieout.model.staging import Staging
from tieout.reconcile import figures
from tieout.reconcile.measure import Reading
from tieout.reconcile.sieve import MOST_FIGURES, has_safe_spelling
from tieout.steps.reading import read_side
from tieout.steps.threads import Stop
from tieout.steps.transfer.layout import Transfer

FEWEST_ROWS = 2_000  # fewer are read faster than they are asked about


class ReadBack:
    def __init__(self, transfer: Transfer, source: Reading) -> None:
        self._transfer, self._source = transfer, source
        can_digest = transfer.target.digests_staging and all(map(has_safe_spelling, transfer.comparison.pairs))
        self._sent = Spill() if can_digest else None

    def noting(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Pass the source's rows through it, as they were read."""
        for batch in batches:
            if self._sent is not None and len(batch):
                self._sent.append(batch.select(self._source.scan.reads))
            yield batch

    def read(self, staging: Staging, stop: Stop) -> Reading:
        transfer, rows = self._transfer, self._source.scan.digest.rows
        stored = Reading.of(transfer.comparison, "target", transfer.target.staged(staging))
        if rows >= FEWEST_ROWS and (proved := self._by_digests(staging, stored, rows)):
            return proved
        self._sent = None  # its disk is free for the rows
        read_side(transfer.job, stored, "Reading back", stop, rows)
        return stored

    def _by_digests(self, staging: Staging, stored: Reading, rows: int) -> Reading | None:
        comparison = stored.comparison
        names = {pair.name: pair.target.name for pair in comparison.pairs}
        asked = figures.for_the_engine(comparison, "target", stored.table)
        own = [figure._replace(column=figure.column and names[figure.column]) for figure in asked]
        if self._sent is None or len(asked) > MOST_FIGURES:
            return None
        self._transfer.job.progress("Reading back", 0, rows)
        parts = self._transfer.target.figures_if_stored(staging, stored.scan.reads, self._sent, rows, own)
        if parts is None or not all(map(figures.can_be_added, parts)):
            return None
        self._transfer.job.progress("Reading back", rows, rows)
        renamed = [{figure: part[one] for figure, one in zip(asked, own, strict=True)} for part in parts]
        proved = replace(stored, scan=self._source.scan, given=figures.of_ranges(comparison, "target", asked, renamed))
        proved.aggregated = proved.profile()
        return proved
