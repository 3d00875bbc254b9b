"""Building a night's summary from the run records and the schedules."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from croniter import CroniterError, croniter

from tieout.config.machine import report_zone
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project, read_pipeline
from tieout.errors import ConfigError
from tieout.history import History, RunSummary
from tieout.history.alerts import PipelineTable
from tieout.model import wording
from tieout.model.period import Period
from tieout.model.record import RunRecord
from tieout.report import formatting, trends
from tieout.report.night_summary import NightSummary, TableSummary
from tieout.report.trends import day_of
from tieout.types.tolerance import SEVERITY

GRACE = timedelta(minutes=15)  # for a run that is due to get a worker
MAX_FINDINGS = 20


@dataclass(frozen=True)
class NightData:
    night: NightSummary
    records: list[RunRecord]  # of the day
    tables: dict[PipelineTable, list[RunSummary]]  # of the 30 days and since, newest first


class Slot(NamedTuple):
    due: datetime
    period: Period


def summarise_night(project: Project, day: date, at: datetime) -> NightData:
    history, zone = History(project.history_url), report_zone()
    summaries = history.summaries(since=Period.day(day - timedelta(days=trends.DAYS), zone).start)
    tables = trends.by_table(summaries)
    records = _records(history, [run for run in summaries if run.pipeline and day_of(run) == day])
    lines = _table_summaries(_pipelines(project), records, tables, day, at)
    for table, line in lines.items():
        if table in tables:
            earlier = [one.standing for one in trends.days(tables[table], day)[:-1]]
            lines[table] = replace(line, month=[*earlier, line.standing])
    worst_first = sorted(lines.values(), key=lambda line: (formatting.RANK[line.standing], line.subject))
    night = Period.day(day + timedelta(days=1), zone)
    backfills = [
        run for run in summaries if run.pipeline and day_of(run) < day and night.start <= run.started_at < night.end
    ]
    backfills.sort(key=lambda run: formatting.RANK[formatting.status_of(run)])
    return NightData(
        NightSummary(day, at, worst_first, backfills, history.undelivered_alerts(), history.mutes()), records, tables
    )


def _pipelines(project: Project) -> dict[str, Pipeline | None]:
    """Each pipeline, or None if its file cannot be read. The error is dropped, as it may quote the file."""
    found: dict[str, Pipeline | None] = {}
    for path in project.pipeline_files():
        try:
            found[path.stem] = read_pipeline(path)
        except (ConfigError, OSError):
            found[path.stem] = None
    return found


def _table_summaries(
    pipelines: dict[str, Pipeline | None],
    records: list[RunRecord],
    tables: dict[PipelineTable, list[RunSummary]],
    day: date,
    at: datetime,
) -> dict[PipelineTable, TableSummary]:
    ran: dict[str, dict[str | None, list[RunRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        pipeline = pipelines.get(name := record.pipeline or "")
        if record.errors and not record.required and ran[name]:
            continue  # a fault of the whole pipeline, such as listing its tables, which a later run got past
        # An incremental run loads what earlier runs left, so it supersedes them as a full load does.
        ran[name][record.part].append(replace(record, windowed=False) if pipeline and pipeline.incremental else record)
    earlier: dict[str, list[RunSummary]] = defaultdict(list)
    for (name, _), runs in tables.items():
        earlier[name] += [run for run in runs if day_of(run) < day]

    lines = {(name, part): _table_summary(runs) for name, parts in ran.items() for part, runs in parts.items()}
    for name, pipeline in pipelines.items():
        unread = TableSummary(
            name, None, "error", findings=[f"its file cannot be read: `tieout run {name}` shows the mistake"]
        )
        for line in _missed_runs(pipeline, day, at, ran[name], earlier[name]) if pipeline else [unread]:
            table = (line.pipeline, line.part)
            lines[table] = _merged(lines[table], line) if table in lines else line
    return lines


def _records(history: History, runs: list[RunSummary]) -> list[RunRecord]:
    """Newest first. One query for each date on which they started, since a rerun can come weeks later."""
    starts, wanted = defaultdict(list), {run.id for run in runs}
    for run in runs:
        starts[run.started_at.date()].append(run.started_at)
    spans = [(min(times), max(times) + timedelta(seconds=1)) for times in starts.values()]
    found = {run.id: run for since, until in spans for run in history.runs(since=since, until=until)}
    return [run for run in found.values() if run.id in wanted]


def _supersedes(later: RunRecord, earlier: RunRecord) -> bool:
    """Whether `later` is a retry of `earlier`, or covers the same rows again."""
    retry = later.dag_run_id is not None and later.dag_run_id == earlier.dag_run_id
    return retry or not later.windowed or _covers(later.period, earlier.period)


def _covers(outer: Period | None, inner: Period | None) -> bool:
    return bool(outer and inner and outer.start <= inner.start and inner.end <= outer.end)


def _table_summary(newest_first: list[RunRecord]) -> TableSummary:
    counting: list[RunRecord] = []
    for run in newest_first:
        if not any(_supersedes(later, run) for later in counting):
            counting.append(run)
    run = min(counting, key=lambda one: formatting.RANK[formatting.status_of(one)])
    findings = _findings(run)
    if others := sum(not one.ties_out for one in newest_first if one is not run):
        findings.append(f"{wording.counted(others, 'other run')} of this day did not tie out")
    causes = [wording.cause(cause, run.rows) for cause in run.causes]
    return TableSummary(
        run.pipeline or "",
        run.part,
        formatting.status_of(run),
        run.owner,
        run.id,
        len(newest_first),
        run.published,
        wording.outcome(run),
        run.rows.source,
        run.rows.target,
        run.rows.missing,
        run.rows.extra,
        run.rows.changed,
        round(sum(run.seconds.values()), 3),
        [*causes, *map(wording.bridge, run.bridges)],
        findings,
        [*(f"{step} did not run" for step in run.pending), *run.left_out],
    )


def _findings(run: RunRecord) -> list[str]:
    found = [f"accepted by {run.accepted.by}: {run.accepted.reason}"] if run.accepted else []
    for fault in run.errors:  # its message is for the run's page: a server's words can quote a value
        found.append(
            f"the step {fault.step} met {'a network, lock or server fault' if fault.transient else 'an error'}"
        )
    raised = sorted((check for check in run.checks if check.status != "pass"), key=lambda one: -SEVERITY[one.status])
    if run.finished_at or run.done:  # until then, its checks only wait to be judged
        found += map(wording.finding, raised[:MAX_FINDINGS])
        found += [f"and {wording.counted(len(raised) - MAX_FINDINGS, 'more check')}"] * (len(raised) > MAX_FINDINGS)
    return found


def _missed_runs(
    pipeline: Pipeline, day: date, at: datetime, ran: dict[str | None, list[RunRecord]], earlier: list[RunSummary]
) -> list[TableSummary]:
    """Scheduled runs that have not happened. Tables named by a pattern are taken to be those last read."""
    if not (slots := _scheduled_slots(pipeline, day)):
        return []
    due = [slot for slot in slots if slot.due + GRACE <= at]
    last_day = max(map(day_of, earlier), default=None)
    parts: Iterable[str | None] = pipeline.hops()
    if pipeline.source.tables:
        read = (run.part for run in earlier if day_of(run) == last_day and run.source_rows is not None)
        parts = dict.fromkeys([*ran, *read]) or [None]
    lines = []
    for part in parts:
        runs = ran.get(part, [])
        missed = [slot for slot in due if not any(_satisfies_slot(run, slot, len(slots)) for run in runs)]
        if missed:
            first = formatting.moment(missed[0].due, pipeline.timezone)
            words = f"was due at {first}"
            if len(slots) > 1:
                words = f"{len(missed):,} of {wording.counted(len(due), 'run')} did not start; the first {words}"
            if not runs:
                words += f"; last ran for {last_day}" if last_day else f"; no run in {trends.DAYS} days"
            lines.append(TableSummary(pipeline.name, part, "missing", pipeline.owner, findings=[words]))
        elif not runs:
            words = f"due at {formatting.moment(slots[0].due, pipeline.timezone)}"
            lines.append(TableSummary(pipeline.name, part, "idle", pipeline.owner, findings=[words]))
    return lines


def _satisfies_slot(run: RunRecord, slot: Slot, slots_a_day: int) -> bool:
    return slots_a_day == 1 or _covers(run.period, slot.period) or (not run.windowed and run.started_at >= slot.due)


def _merged(ran: TableSummary, absent: TableSummary) -> TableSummary:
    worst = min(ran.standing, absent.standing, key=formatting.RANK.__getitem__)
    return replace(ran, standing=worst, findings=[*absent.findings, *ran.findings])


def _scheduled_slots(pipeline: Pipeline, day: date) -> list[Slot]:
    """When a pipeline should have run for a business day."""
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
