"""The comparison of every value of every row."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

import numpy as np

from tieout.model.check import Check
from tieout.model.record import Bridge, Cause, Rows
from tieout.model.selection import Figure, Profile
from tieout.model.tolerance import SEVERITY, Tolerance
from tieout.reconcile.causes import Causes
from tieout.reconcile.differences import Difference, Differences
from tieout.reconcile.figures import as_amounts
from tieout.reconcile.plan import Plan
from tieout.reconcile.samples import Samples
from tieout.reconcile.scan import Scan
from tieout.reconcile.tally import Tally
from tieout.report.wording import differences as in_words
from tieout.types.values import EXACT, distance, number, plain


@dataclass
class RowComparison:
    rows: Rows
    check: Check
    causes: list[Cause] = field(default_factory=list)
    bridges: list[Bridge] = field(default_factory=list)


def compare_rows(plan: Plan, source: Scan, target: Scan, profile: Profile) -> RowComparison:
    rows = Rows(source.digest.rows, target.digest.rows, 0, 0, 0)
    if source.digest == target.digest:
        return RowComparison(rows, _check(plan, rows, 0))
    found, causes, samples = Differences(source, target), Causes(plan), Samples(plan)
    totals = [Tally([Figure("sum", pair.name) for pair in plan.amounts]) for _ in range(4)]
    missing = extra = changed = warned = 0
    for difference in found.by(plan.key):
        missing, extra = missing + len(difference.missing), extra + len(difference.extra)
        changed += len(difference.before)
        for name, cells in difference.changed.items():
            rows.by_column[name] = rows.by_column.get(name, 0) + cells.true_count
        severities = _severities(plan, difference)
        rows.tolerated += int(np.count_nonzero(severities < SEVERITY["fail"]))
        warned += int(np.count_nonzero(severities == SEVERITY["warn"]))
        samples.add(difference)
        causes.add_unpaired(difference)
        causes.add_changed(difference)
        for tally, batch in zip(
            totals, (difference.missing, difference.extra, difference.before, difference.after), strict=True
        ):
            tally.add(batch)
    if not plan.key and (stand_in := found.agreeing_columns()):
        samples = Samples(plan)
        for difference in found.by(stand_in):
            causes.add_changed(difference, weight=2)
            samples.add(difference)
            for name, cells in difference.changed.items():
                rows.by_column[name] = rows.by_column.get(name, 0) + cells.true_count
    named = causes.found(profile, target)
    rows.missing, rows.extra, rows.changed, rows.samples = missing, extra, changed, samples.chosen()
    rows.unexplained = max(0, missing + extra + changed - causes.explained)
    return RowComparison(rows, _check(plan, rows, warned), named, _bridges(plan, totals))


def _check(plan: Plan, rows: Rows, warned: int) -> Check:
    faults = (rows.missing or 0) + (rows.extra or 0) + (rows.changed or 0) - rows.tolerated
    return Check(
        "rows",
        source=str(rows.source),
        target=str(rows.target),
        tolerance=plan.tolerance("rows"),
        faults=faults,
        doubts=warned,
        summary=in_words(rows),
    )


def _severities(plan: Plan, difference: Difference) -> np.ndarray:
    """Of each changed row: that of its worst cell."""
    worst = np.zeros(len(difference.before), np.int8)
    for name, cells in difference.changed.items():
        changed = cells.to_numpy(zero_copy_only=False)
        if tolerance := plan.tolerance("rows", name):
            before, after = (rows[name].filter(cells).to_pylist() for rows in (difference.before, difference.after))
            judged = cache(_severity)
            worst[changed] = np.maximum(
                worst[changed], [judged(tolerance, *both) for both in zip(before, after, strict=True)]
            )
        else:
            worst[changed] = SEVERITY["fail"]
    return worst


def _severity(tolerance: Tolerance, before: str | None, after: str | None) -> int:
    return SEVERITY[tolerance.status(distance(before, after), number(before) or 0)]


def _bridges(plan: Plan, totals: list[Tally]) -> list[Bridge]:
    profiles, bridges = [tally.profile() for tally in totals], []
    for pair in plan.amounts:
        missing, extra, before, after = (Decimal(found[Figure("sum", pair.name)] or 0) for found in profiles)
        shares = [missing.copy_negate(), extra, EXACT.subtract(after, before)]
        gap = EXACT.add(EXACT.add(shares[0], shares[1]), shares[2])
        if gap and gap.is_finite():
            bridges.append(Bridge(pair.name, *as_amounts(pair, [plain(share) for share in (gap, *shares)])))
    return bridges
