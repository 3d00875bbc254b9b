"""Naming why rows differ."""

from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tieout.model.record import Cause
from tieout.model.selection import Figure, Profile
from tieout.reconcile.aggregator import Aggregator, decimals
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.differences import Difference
from tieout.reconcile.patterns import fits
from tieout.reconcile.samples import shown
from tieout.reconcile.scan import Scan
from tieout.types.cells import Cells
from tieout.types.column import Kind, Pair


class Causes:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._counts: Counter[tuple[str, str | None, str]] = Counter()
        self._examples: dict[tuple[str, str | None, str], str] = {}
        ends = [Figure(end, pair.name) for pair in comparison.moments for end in ("min", "max", "count")]
        self._missing_dates = Aggregator(ends)
        self._missing = 0
        self._missing_keys: list[Decimal] = []
        serial = comparison.pair(comparison.key[0]) if len(comparison.key) == 1 else None
        is_serial = serial and serial.source.kind is Kind.INTEGER and serial.name not in comparison.masked
        self._serial = serial.name if serial and is_serial else None
        self.explained = 0

    def add_unpaired(self, difference: Difference) -> None:
        self._counts["duplicated", None, "loaded twice"] += difference.extra_repeats
        self._counts["deduplicated", None, "repeats in the source were dropped"] += difference.missing_repeats
        self.explained += difference.extra_repeats + difference.missing_repeats
        if len(difference.missing):
            self._missing += len(difference.missing)
            self._missing_dates.add(difference.missing)
            if self._serial:
                self._missing_keys.append(pc.min(decimals(difference.missing[self._serial]), skip_nulls=False).as_py())

    def add_changed(self, difference: Difference, weight: int = 1) -> None:
        """A row is explained when all its differing cells are. With no key it counts twice: as missing, and extra."""
        unexplained = pa.repeat(False, len(difference.before))
        for name, changed in difference.changed.items():
            before, after = (rows[name].filter(changed) for rows in (difference.before, difference.after))
            left = self._label(self._comparison.pair(name), before, after)
            unexplained = pc.or_(unexplained, pc.replace_with_mask(changed, changed, left))
        self.explained += unexplained.false_count * weight

    def _label(self, pair: Pair, before: Cells, after: Cells) -> Cells:
        left = pa.repeat(True, len(before))
        for kind, summary, cells in fits(pair, before, after):
            new = pc.and_(cells.fill_null(False), left)
            if new.true_count:
                self._counts[kind, pair.name, summary] += new.true_count
                if pair.name not in self._comparison.masked:
                    first = pc.index(new, True).as_py()
                    old, now = shown(before[first].as_py(), after[first].as_py())
                    self._examples.setdefault((kind, pair.name, summary), f"{_quoted(old)} became {_quoted(now)}")
                left = pc.and_not(left, new)
                if not left.true_count:
                    break
        return left

    def found(self, source: Profile, target: Scan) -> list[Cause]:
        dropped = self._counts["deduplicated", None, "repeats in the source were dropped"]
        gaps = [] if dropped or not self._missing else [*self._missing_tail(target), *self._missing_day(source)]
        self.explained += self._missing if gaps else 0
        named = [
            Cause(*cause[:2], rows, cause[2], self._examples.get(cause)) for cause, rows in self._counts.items() if rows
        ]
        return sorted([*gaps[:2], *named], key=lambda cause: -cause.rows)

    def _missing_day(self, source: Profile) -> list[Cause]:
        missing, found = self._missing_dates.profile(), []
        for pair in self._comparison.moments if self._missing > 1 else ():
            first, last = Figure("min", pair.name), Figure("max", pair.name)
            days, all_days = ({(side[end] or "")[:10] for end in (first, last)} for side in (missing, source))
            if len(days) == 1 and len(all_days) > 1 and missing[Figure("count", pair.name)] == str(self._missing):
                summary = f"the missing rows all have {pair.name} on {days.pop()}"
                found.append(Cause("missing_day", pair.name, self._missing, summary))
        return found

    def _missing_tail(self, target: Scan) -> list[Cause]:
        if not self._serial or None in self._missing_keys:
            return []
        highest = (pc.max(decimals(batch[self._serial])).as_py() for batch in target.rows)
        last = max((key for key in highest if key is not None), default=None)
        if last is None or min(self._missing_keys) <= last:
            return []
        summary = f"the missing rows all have {self._serial} above {last:,}, the target's last"
        return [Cause("missing_tail", self._serial, self._missing, summary)]


def _quoted(value: str | None) -> str:
    return "NULL" if value is None else repr(value)
