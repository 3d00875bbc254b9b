"""The comparison of every value of every row."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal

import numpy as np

from tieout.model.check import Check
from tieout.model.job import Export
from tieout.model.record import Bridge, Rows, StageResult
from tieout.model.selection import Figure, Profile
from tieout.model.wording import differences as in_words
from tieout.reconcile.aggregator import Aggregator
from tieout.reconcile.causes import Causes
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.differences import Difference, Differences, severities
from tieout.reconcile.differing_rows import differing_rows
from tieout.reconcile.figures import as_amounts
from tieout.reconcile.samples import Samples
from tieout.reconcile.scan import Scan
from tieout.types.tolerance import SEVERITY
from tieout.types.values import EXACT, plain


class _Findings:
    """What one way of pairing the rows shows."""

    def __init__(self, comparison: Comparison, differences: Iterable[Difference], causes: Causes, weight: int) -> None:
        self.missing = self.extra = self.changed = self.tolerated = self.warned = 0
        self.by_column: Counter[str] = Counter()
        self.samples = Samples(comparison)
        self.totals = [Aggregator([Figure("sum", pair.name) for pair in comparison.amounts]) for _ in range(4)]
        for found in differences:
            self.missing += len(found.missing)
            self.extra += len(found.extra)
            self.changed += len(found.before)
            self.by_column.update({name: cells.true_count for name, cells in found.changed.items()})
            worst = severities(comparison, found)
            self.tolerated += int(np.count_nonzero(worst < SEVERITY["fail"]))
            self.warned += int(np.count_nonzero(worst == SEVERITY["warn"]))
            self.samples.add(found, worst)
            causes.add_unpaired(found)
            causes.add_changed(found, weight)
            changes = (rows.select(list(found.changed)) for rows in (found.before, found.after))
            for aggregator, batch in zip(self.totals, (found.missing, found.extra, *changes), strict=True):
                aggregator.add(batch)


def compare_rows(
    comparison: Comparison, source: Scan, target: Scan, profile: Profile, export: Export | None, settled: int
) -> StageResult:
    """Each side has `settled` more rows, which are known to be equal."""
    rows = Rows(source.digest.rows + settled, target.digest.rows + settled, 0, 0, 0)
    if source.digest == target.digest:
        return StageResult(
            rows=rows, checks=[_check(comparison, rows, 0)], diff_files=_exported(comparison, (), rows, export)
        )
    differences, causes = Differences(source, target), Causes(comparison)
    # With no key, a changed row counts as missing and as extra. The columns that agree can still show what changed.
    pairing, weight = (comparison.key, 1) if comparison.key else (tuple(differences.agreeing_columns()), 2)
    found = _Findings(comparison, differences.by(pairing), causes, weight)
    named, unpaired = causes.found(profile, target), 0 if comparison.key else found.changed
    rows = replace(
        rows,
        missing=found.missing + unpaired,
        extra=found.extra + unpaired,
        changed=found.changed - unpaired,
        tolerated=found.tolerated,
        unexplained=max(0, found.missing + found.extra + found.changed + unpaired - causes.explained),
        by_column=dict(found.by_column),
        samples=found.samples.chosen(),
    )
    checks = [_check(comparison, rows, found.warned)]
    files = _exported(comparison, differences.by(comparison.key), rows, export)
    return StageResult(
        rows=rows, checks=checks, causes=named, bridges=_bridges(comparison, found.totals), diff_files=files
    )


def _exported(
    comparison: Comparison, differences: Iterable[Difference], rows: Rows, export: Export | None
) -> tuple[str, ...]:
    count = (rows.missing or 0) + (rows.extra or 0) + (rows.changed or 0)
    place = export(differing_rows(comparison, differences, count)) if export else None
    return (place,) if place else ()


def _check(comparison: Comparison, rows: Rows, warned: int) -> Check:
    faults = (rows.missing or 0) + (rows.extra or 0) + (rows.changed or 0) - rows.tolerated
    return Check(
        "rows",
        source=str(rows.source),
        target=str(rows.target),
        tolerance=comparison.tolerance("rows"),
        faults=faults,
        doubts=warned,
        summary=in_words(rows)
        + (" (with no key, a changed row counts as both)" if rows.by_column and not comparison.key else ""),
    )


def _bridges(comparison: Comparison, totals: list[Aggregator]) -> list[Bridge]:
    profiles, bridges = [aggregator.profile() for aggregator in totals], []
    for pair in comparison.amounts:
        missing, extra, before, after = (Decimal(found[Figure("sum", pair.name)] or 0) for found in profiles)
        shares = [missing.copy_negate(), extra, EXACT.subtract(after, before)]
        gap = EXACT.add(EXACT.add(shares[0], shares[1]), shares[2])
        if gap and gap.is_finite():
            bridges.append(Bridge(pair.name, *as_amounts(pair, [plain(share) for share in (gap, *shares)])))
    return bridges
