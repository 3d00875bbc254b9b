"""From a period or a watermark to bounds in a column's own terms."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from tieout.config.rows import Incremental, Window
from tieout.errors import ConfigError
from tieout.model.period import Period, wall_clock
from tieout.model.selection import Filter
from tieout.types.column import MOMENTS, Column, Kind, Pair
from tieout.types.values import number, seconds
from tieout.types.zones import clock_changes, to_utc, to_wall_clock

_LAST_MOMENT = timedelta(microseconds=1)


def clock_of(column: Column, zone: str, setting: str) -> tzinfo:
    if column.kind not in MOMENTS:
        raise ConfigError(f"{setting}: '{column.name}' holds {column.kind} values, not dates or times.")
    return UTC if column.kind is Kind.INSTANT else ZoneInfo(zone)


def bound(moment: datetime, column: Column, clock: tzinfo) -> str:
    text = wall_clock(moment, clock)
    return text[:10] if column.kind is Kind.DATE else text.removesuffix(" 00:00:00")


def of_period(window: Window | Incremental, column: Column, period: Period, zone: str) -> Filter:
    clock = clock_of(column, window.timezone or zone, "window")
    start, end = period.start - (window.lookback or timedelta(0)), period.end
    if column.kind is Kind.DATE:  # a date has no zone, and a day counts once the period touches it
        days = [moment.astimezone(ZoneInfo(period.zone)).date() for moment in (start, end - _LAST_MOMENT)]
        return Filter(column.name, str(days[0]), str(days[1] + timedelta(days=1)))
    return Filter(column.name, bound(start, column, clock), bound(end, column, clock))


def since(incremental: Incremental, column: Column, watermark: str, zone: str) -> Filter:
    """Ties, late commits and rows with no cursor are read again, which a merge makes harmless."""
    if column.kind is Kind.INTEGER:
        return Filter(column.name, str(int(watermark) - incremental.lookback_ids), nulls=True)
    clock = clock_of(column, incremental.timezone or zone, "incremental")
    last = datetime.fromisoformat(watermark).replace(tzinfo=clock)
    start = (last.astimezone(UTC) - incremental.overlap).astimezone(clock)
    # When clocks go back, later rows carry earlier times.
    repeated = max(abs(one.replace(fold=1).timestamp() - one.replace(fold=0).timestamp()) for one in (last, start))
    return Filter(column.name, bound(start - timedelta(seconds=repeated), column, clock), nulls=True)


def on_the_targets_clock(pair: Pair, wanted: Filter) -> Filter | None:
    """None if a bound lies inside a clock change, where no bound marks out the same rows on both sides."""
    if not pair.on_wall_clock or not pair.either({Kind.INSTANT}) or wanted.values is not None:
        return wanted
    given = pa.array([wanted.low, wanted.high], pa.string())
    is_instant = pair.source.kind is Kind.INSTANT
    readings = to_wall_clock(given, pair.zone) if is_instant else given
    instants = to_utc(readings, pair.zone)
    for place in np.flatnonzero(clock_changes(readings, pair.zone).is_valid()).tolist():
        just_before = datetime.fromisoformat(readings[place].as_py()) - _LAST_MOMENT
        is_second_time = is_instant and seconds(instants[place].as_py()) != seconds(given[place].as_py())
        if is_second_time or not clock_changes(pa.array([str(just_before)]), pair.zone).null_count:
            return None
    low, high = (text and text.removesuffix(" 00:00:00") for text in (readings if is_instant else instants).to_pylist())
    return replace(wanted, low=low, high=high)


def clear_of_clock_changes(end: str, column: Column, zone: str) -> str:
    """A bound that is free to move, put off until a target on either clock can mark out the same rows."""
    while column.kind in (Kind.TIMESTAMP, Kind.INSTANT) and not column.loose:
        given = pa.array([end])
        if clock_changes(to_wall_clock(given, zone) if column.kind is Kind.INSTANT else given, zone).null_count:
            break
        end = str(datetime.fromisoformat(end) + timedelta(hours=1))
    return end


def advanced(watermark: str | None, latest: str | None, ceiling: str | None) -> str | None:
    """Never backwards, and never past `ceiling`: one row dated 9999 would hide all that follow."""
    if latest is not None and ceiling is not None:
        latest = min(latest, ceiling)
    marks = {mark: place for mark in (watermark, latest) if (place := _place(mark)) is not None}
    return max(marks, key=marks.__getitem__, default=None)


def _place(mark: str | None) -> Decimal | None:
    return number(mark) if number(mark) is not None else seconds(mark)
