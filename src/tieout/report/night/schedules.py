"""When a pipeline should have run for a business day."""

from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from croniter import CroniterError, croniter

from tieout.config.pipeline import Pipeline
from tieout.model.period import Period


class Slot(NamedTuple):
    due: datetime
    period: Period


def scheduled_slots(pipeline: Pipeline, day: date) -> list[Slot]:
    if pipeline.schedule is None or (pipeline.start_date and day < pipeline.start_date):
        return []
    return _slots(pipeline.schedule, pipeline.timezone, day)


@lru_cache(maxsize=256)
def _slots(cron: str, zone: str, day: date) -> list[Slot]:
    """A run covers the time before it, so a day's runs fall on that day or the next."""
    span = Period.days(day, day + timedelta(days=2), zone)
    found, local = [], ZoneInfo(zone)
    try:
        start = span.start.astimezone(local) + timedelta(seconds=1)
        # As in Airflow: when the clocks go back, only a schedule for every hour runs in both of the repeated hours.
        times = croniter(cron, start if croniter(cron).expanded[1] == ["*"] else start.replace(tzinfo=None))
        previous = _placed(times.get_prev(datetime), local)
        while (due := _placed(times.get_next(datetime), local)) < span.end:
            period = Period.between_runs(previous, due, zone)
            if period.business_day == day:
                found.append(Slot(due, period))
            previous = due
    except CroniterError:  # @once, or a day that never comes, such as 30 February
        return []
    return found


def _placed(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
