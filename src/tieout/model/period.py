"""The span of time that a run covers."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

from tieout.errors import ConfigError

# The rows that a run is meant to read: all, those of its period, or those after a watermark.
Reads: TypeAlias = Literal["all", "period", "new"]


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime
    zone: str

    @classmethod
    def days(cls, first: date, until: date, zone: str) -> Self:
        start, end = (datetime.combine(day, time(), ZoneInfo(zone)).astimezone(UTC) for day in (first, until))
        return cls(start, end, zone)

    @classmethod
    def day(cls, day: date, zone: str) -> Self:
        return cls.days(day, day + timedelta(days=1), zone)

    @classmethod
    def day_before(cls, moment: datetime, zone: str) -> Self:
        return cls.day(moment.astimezone(ZoneInfo(zone)).date() - timedelta(days=1), zone)

    @classmethod
    def between_runs(cls, previous: datetime, current: datetime, zone: str) -> Self:
        """Whole days for a schedule that runs daily or less often, and otherwise the time between the runs."""
        start, end = previous.astimezone(UTC), current.astimezone(UTC)
        first, until = (moment.astimezone(ZoneInfo(zone)).date() for moment in (start, end))
        daily = end - start >= timedelta(hours=22) and first < until  # a clock change shortens a day
        return cls.days(first, until, zone) if daily else cls(start, end, zone)

    def refuse_future(self) -> None:
        """Both sides of a day that has not begun are empty, and would tie out."""
        if self.start > datetime.now(UTC):
            raise ConfigError(
                f"The business day {self.business_day} has not begun in {self.zone}. Choose an earlier one."
            )

    @property
    def business_day(self) -> date:
        return (self.end - timedelta(microseconds=1)).astimezone(ZoneInfo(self.zone)).date()


def wall_clock(moment: datetime, zone: tzinfo) -> str:
    return moment.astimezone(zone).replace(tzinfo=None).isoformat(" ")
