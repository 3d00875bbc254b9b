"""Times with no zone that fall in a clock change, and so stand for two instants or for none."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pyarrow.compute as pc

from tieout.model.check import CLOCK_CHANGE, Check
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.samples import described
from tieout.reconcile.scan import Scan
from tieout.types.cells import Cells, null_unless
from tieout.types.column import Kind, Pair
from tieout.types.equality import UNPLACED
from tieout.types.zones import clock_changes

NAMED_ROWS = 10
_MEANING = {
    "repeated": "show these times twice, and with no zone they do not tell which instant is meant",
    "skipped": "skip these times, so no instant equals them",
}


def checks(comparison: Comparison, source: Scan) -> Iterator[Check]:
    """Warnings that name the rows. Whether the values agree is for the row comparison to show."""
    for pair in comparison.pairs:
        if not (pair.is_zoned and pair.either({Kind.INSTANT}) and pair.name in source.names):
            continue
        counts: Counter[str] = Counter()
        named: dict[str, list[str]] = defaultdict(list)
        shown = list(dict.fromkeys([*(name for name in comparison.key if name in source.names), pair.name]))
        for batch in source.rows:
            changes = clock_changes(_readings(pair, batch[pair.name]), pair.zone)
            for change in changes.unique().drop_null().to_pylist():
                rows = batch.select(shown).filter(pc.equal(changes, change))
                counts[change] += len(rows)
                named[change] += [
                    described(comparison, row) for row in rows[: NAMED_ROWS - len(named[change])].to_pylist()
                ]
        for change, count in counts.items():
            example = "; ".join(named[change]) + "; …" * (count > NAMED_ROWS)
            summary = f"the clocks of {pair.zone} {_MEANING[change]}"
            # Which rows they are would give a masked value away, to the hour.
            safe = None if pair.name in comparison.masked else example
            yield Check(CLOCK_CHANGE, pair.name, "warn", part=change, doubts=count, summary=summary, example=safe)


def _readings(pair: Pair, cells: Cells) -> Cells:
    if pair.on_wall_clock:
        return cells
    return null_unless(pc.ends_with(cells, UNPLACED), pc.replace_substring(cells, UNPLACED, ""))
