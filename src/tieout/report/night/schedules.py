"""When a pipeline should have run for a business day."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from croniter import CroniterError, croniter

from tieout.config.pipeline import Pipeline
from tieout.history import RunSummary
from tieout.model.period import Period
from tieout.report.standing import without
from tieout.report.trends import DAYS


class Slot(NamedTuple):
    due: datetime
    period: Period


def scheduled_slots(pipeline: Pipeline, day: date) -> list[Slot]:
    if pipeline.schedule is None or (pipeline.start_date and day < pipeline.start_date):
        return []
    return _slots(pipeline.schedule, pipeline.timezone, day)


def skipped_days(pipeline: Pipeline, newest_first: Sequence[RunSummary], day: date) -> list[date]:
    """Of the 30 days before `day`, those that were due since a table's first run, and that no run has covered."""
    gaps = [(datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))]
    since = newest_first[-1].started_at
    for run in newest_first:
        if run.extent.rows == "all" or run.extent.read_all:
            since = run.started_at
            break
        if run.extent.start and run.extent.end:
            gaps = without(gaps, run.extent.start - run.extent.lookback, run.extent.end)
    until = Period.day(day, pipeline.timezone).start
    if not (gaps := [(start, end) for start, end in gaps if since < end and start < until]):
        return []

    def is_skipped(slot: Slot) -> bool:
        return slot.due > since and any(start < slot.period.end and slot.period.start < end for start, end in gaps)

    days = (day - timedelta(days=back) for back in range(DAYS, 0, -1))
    return [one for one in days if any(map(is_skipped, scheduled_slots(pipeline, one)))]


@lru_cache(maxsize=4096)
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
