"""Warns of a source far from its usual size: one that lost half its rows still ties out."""

from collections.abc import Iterable
from datetime import UTC, timedelta
from math import sqrt
from statistics import median
from typing import TYPE_CHECKING

from tieout.model.check import Check
from tieout.model.record import RunRecord
from tieout.model.wording import counted

if TYPE_CHECKING:
    from tieout.history import RunSummary

LOOKBACK = timedelta(weeks=8)  # how much history is worth passing in
MIN_CHANGE = 0.3  # a smaller change is never unusual
FEW_ROWS = 10  # nor is one of this many rows
WEEK = 7
MIN_RUNS = 3


def unusual_volume(record: RunRecord, earlier: Iterable["RunSummary"]) -> Check | None:
    rows = record.rows.source
    if rows is None or record.day is None:
        return None
    runs = _comparable(record, earlier)
    if record.mode == "merge" and any(run.day == record.day and run.published for run in runs):
        return None  # a second increment of the same day has only what is left
    by_day = {
        run.day: run.source_rows or 0 for run in runs if run.day and record.day - LOOKBACK <= run.day < record.day
    }
    days = dict(sorted(by_day.items()))
    counts = list(days.values())
    # Each earlier same weekday, brought to today's level, so that growth and a lasting step raise no warning.
    alike = [
        counts[index] * _growth(counts, index)
        for index, day in enumerate(days)
        if day.weekday() == record.day.weekday()
    ]
    if len(alike) >= MIN_RUNS:
        low = high = median(alike)
        spread = 6 * median(abs(count - low) for count in alike)  # about four standard deviations
        usual = f"about {round(low):,} on a {record.day:%A}"
    elif len(counts) >= (WEEK if record.windowed else MIN_RUNS):
        low, high, spread = min(counts[-2 * WEEK :]), max(counts[-2 * WEEK :]), 0
        usual = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    else:
        return None
    nearest = min(max(rows, low), high)
    if abs(rows - nearest) <= max(MIN_CHANGE * nearest, spread, 3 * sqrt(nearest), FEW_ROWS):
        return None
    change = f" ({rows / nearest - 1:+.0%})" if nearest else ""
    summary = f"the source has {counted(rows, 'row')}, and usually has {usual}{change}"
    return Check("volume", status="warn", summary=summary)


def _comparable(record: RunRecord, earlier: Iterable["RunSummary"]) -> list["RunSummary"]:
    """Oldest first. A window of some hours is compared with the same hour of other days."""
    hourly = record.windowed and record.period and record.period.end - record.period.start < timedelta(hours=22)
    hour = record.started_at.astimezone(UTC).hour
    return [
        run
        for run in sorted(earlier, key=lambda run: run.started_at)
        if (run.pipeline, run.part) == (record.pipeline, record.part)
        and run.verdict in ("pass", "warn")
        and run.source_rows is not None
        and (not hourly or run.started_at.astimezone(UTC).hour == hour)
    ]


def _growth(counts: list[int], index: int) -> float:
    """The last seven runs' level, over that of the seven before `index`, or else of the first seven."""
    then = median(counts[max(0, index - WEEK) : max(index, WEEK)])
    return median(counts[-WEEK:]) / then if then else 1
