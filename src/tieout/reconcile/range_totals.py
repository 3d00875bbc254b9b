"""Adding up the measures of ranges. Rows with one key are in one range, so every count adds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce
from typing import Any

from tieout.model.check import Check, null_counts
from tieout.model.record import Bridge, Cause, Rows, StageResult
from tieout.model.wording import differences
from tieout.types.values import EXACT

_OF_ONE_RANGE = ("missing_tail", "missing_day")  # they speak of all missing rows, but saw only some


def add_up(results: Sequence[StageResult], samples: int) -> StageResult:
    """The first result, with the counts, checks and causes of all."""
    unexplained = sum(one.rows.missing or 0 for one in results if any(c.kind in _OF_ONE_RANGE for c in one.causes))
    rows = _rows([result.rows for result in results], samples)
    alike: dict[tuple[str, str | None, str | None], list[Check]] = defaultdict(list)
    for check in (check for result in results for check in result.checks):
        alike[check.name, check.column, check.part].append(check)
    return replace(
        results[0],
        rows=replace(rows, unexplained=rows.unexplained + unexplained),
        checks=[_check(checks, rows) for checks in alike.values()],
        causes=_causes(cause for result in results for cause in result.causes if cause.kind not in _OF_ONE_RANGE),
        diff_files=tuple(path for result in results for path in result.diff_files),
        bridges=_bridges([bridge for result in results for bridge in result.bridges]),
    )


def _total(amounts: Iterable[str]) -> str:
    return format(reduce(EXACT.add, map(Decimal, amounts)), "f")


def _null_rate(rates: Iterable[str]) -> str:
    return "/".join(str(sum(counts)) for counts in zip(*map(null_counts, rates), strict=True))


def _check(checks: list[Check], rows: Rows) -> Check:
    first = checks[0]
    if first.name in ("schema", "storable"):
        return first
    ways: dict[str | None, Callable[[list[str]], str]] = {"earliest": min, "latest": max}
    merge = _null_rate if first.name == "null_rate" else ways.get(first.part, _total)
    sides = ([text for check in checks if (text := getattr(check, side)) is not None] for side in ("source", "target"))
    source, target = (merge(texts) if texts else None for texts in sides)
    return replace(
        first,
        source=source,
        target=target,
        faults=sum(check.faults for check in checks),
        doubts=sum(check.doubts for check in checks),
        summary=differences(rows) if first.name == "rows" else max(check.summary for check in checks),
    )


def _rows(ranges: list[Rows], samples: int) -> Rows:
    counts = ("source", "target", "missing", "extra", "changed", "tolerated", "unexplained")
    found = {name: [getattr(rows, name) for rows in ranges] for name in counts}
    totals: dict[str, Any] = {name: sum(values) for name, values in found.items() if None not in values}
    return Rows(
        **totals,
        by_column=dict(sum((Counter(rows.by_column) for rows in ranges), Counter[str]())),
        mapped=dict(sum((Counter(rows.mapped) for rows in ranges), Counter[str]())),
        samples=sorted((one for rows in ranges for one in rows.samples), key=lambda one: one.tolerated)[:samples],
    )


def _causes(causes: Iterable[Cause]) -> list[Cause]:
    merged: dict[Cause, Cause] = {}
    for cause in causes:
        earlier = merged.get(kind := replace(cause, rows=0, example=None))
        merged[kind] = replace(earlier, rows=earlier.rows + cause.rows) if earlier else cause
    return sorted(merged.values(), key=lambda cause: -cause.rows)


def _bridges(bridges: list[Bridge]) -> list[Bridge]:
    merged = []
    for column in dict.fromkeys(bridge.column for bridge in bridges):
        shares = ((one.gap, one.missing, one.extra, one.changed) for one in bridges if one.column == column)
        merged.append(Bridge(column, *map(_total, zip(*shares, strict=True))))
    return [bridge for bridge in merged if Decimal(bridge.gap)]
