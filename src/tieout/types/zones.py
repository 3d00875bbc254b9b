"""Between an instant and what a zone's clocks read at it. Text that is no date or time passes through."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.types.cells import Cells, each, matching, null_unless

_MOMENT = r"^1?\d{4}-\d\d-\d\d( ([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?)?$"
# Python's calendar ends at the years 1 and 9999, which stand-ins for "always" and "never" reach or pass.
_FIRST, _LAST = np.datetime64("0001-01-04T00:00:00"), np.datetime64("9999-12-27T00:00:00")


def to_wall_clock(instants: Cells, zone: str) -> Cells:
    return _shifted(instants, zone, is_instant=True)


def to_utc(readings: Cells, zone: str) -> Cells:
    """A reading in a clock change gets the offset from before the change."""
    return _shifted(readings, zone, is_instant=False)


def clock_changes(readings: Cells, zone: str) -> Cells:
    """'repeated' for a reading that the clocks showed twice, 'skipped' for one that they never showed, else NULL."""
    readings = matching(readings, _MOMENT)
    near = null_unless(_steady_offsets(readings, zone).is_null(), readings)
    found = each(near, partial(_clock_change, zone))
    return null_unless(pc.invert(pc.equal(found, "")), found)


def _clock_change(zone: str, text: str) -> str:
    if (moment := _parsed(text)) is None:
        return ""
    before, after = (_offset(_within_the_calendar(moment), zone, is_instant=False, fold=fold) for fold in (0, 1))
    return "repeated" if before > after else "skipped" if before < after else ""


def _shifted(cells: Cells, zone: str, is_instant: bool) -> Cells:
    """Arrow's own zones stop at 2037, so Python gives each day's offset. Days near a change go one value at a time."""
    moments = matching(cells, _MOMENT)
    offsets = _steady_offsets(moments, zone)
    steady, others = null_unless(offsets.is_valid(), moments), null_unless(offsets.is_null(), moments)
    whole = pc.utf8_slice_codeunits(pc.binary_join_element_wise(steady, "00:00:00", " "), 0, 19)
    moved = (pc.add if is_instant else pc.subtract)(whole.cast(pa.timestamp("s")), offsets).cast(pa.string())
    moved = pc.binary_join_element_wise(moved, pc.utf8_slice_codeunits(steady, 19), "")
    return pc.coalesce(moved, each(others, partial(_one_shifted, zone, is_instant)), cells)


def _one_shifted(zone: str, is_instant: bool, text: str) -> str:
    if (moment := _parsed(text)) is None:
        return text
    offset = np.timedelta64(_offset(_within_the_calendar(moment), zone, is_instant), "s")
    return str(moment + offset if is_instant else moment - offset).replace("T", " ") + "".join(text.partition(".")[1:])


def _steady_offsets(moments: Cells, zone: str) -> Cells:
    days = pc.utf8_slice_codeunits(moments, 0, 10).dictionary_encode()
    return pa.array([_steady_offset(day, zone) for day in days.dictionary.to_pylist()], pa.duration("s")).take(
        days.indices
    )


@lru_cache(50_000)
def _steady_offset(day: str, zone: str) -> int | None:
    """None within a day of a clock change, and at the ends of the calendar."""
    if day[4] != "-" or (start := _parsed(day)) is None or not _FIRST < start < _LAST:
        return None
    around = {_offset(_within_the_calendar(start) + timedelta(days), zone, is_instant=True) for days in (-1, 0, 1, 2)}
    return around.pop() if len(around) == 1 else None


def _parsed(text: str) -> np.datetime64 | None:
    try:
        return np.datetime64(text.partition(".")[0], "s")
    except ValueError:  # MySQL's zero date
        return None


def _within_the_calendar(moment: np.datetime64) -> datetime:
    return datetime.fromisoformat(str(_FIRST if moment < _FIRST else _LAST if moment > _LAST else moment))


def _offset(moment: datetime, zone: str, is_instant: bool, fold: int = 0) -> int:
    local = ZoneInfo(zone)
    placed = moment.replace(tzinfo=UTC).astimezone(local) if is_instant else moment.replace(tzinfo=local, fold=fold)
    return int((placed.utcoffset() or timedelta(0)).total_seconds())
