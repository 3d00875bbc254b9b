"""Building a night's summary from the run records and the schedules."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from tieout.config.machine import report_zone
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project, read_pipeline
from tieout.errors import ConfigError
from tieout.history import History, RunSummary
from tieout.history.alerts import PipelineTable
from tieout.model import wording
from tieout.model.job import Job
from tieout.model.period import Period, Reads
from tieout.model.record import LISTING, RunRecord, now
from tieout.report import explanations, formatting, trends
from tieout.report.night.night_summary import NightSummary, OpenRun, TableSummary
from tieout.report.night.schedules import Slot, scheduled_slots, skipped_days
from tieout.report.standing import (
    Standing,
    is_troubled,
    last_published,
    open_runs,
    reach_back,
    read_as,
    replacements,
    seen_since,
    standing_of,
)
from tieout.report.trends import day_of

GRACE = timedelta(minutes=15)  # for a run that is due to get a worker
MAX_OPEN = 20  # that are described, of one table


@dataclass(frozen=True)
class NightData:
    night: NightSummary
    records: list[RunRecord]  # of the day, and of earlier days' runs that the report names
    tables: dict[PipelineTable, list[RunSummary]]  # newest first: 30 days and since, and back to any that stands
    pipelines: dict[str, Pipeline | None]


def summarise_night(
    project: Project, day: date, at: datetime, is_paused: Callable[[str], bool | None] = lambda _: None
) -> NightData:
    """`is_paused` is asked about pipelines that did not run. It gives None where Airflow cannot be asked."""
    history, zone, pipelines = History(project.history_url), report_zone(), _pipelines(project)
    since = Period.day(day - timedelta(days=trends.DAYS), zone).start
    recent = history.summaries(since=since)
    tables = _with_older_runs(history, trends.by_table(recent), pipelines, since)
    tables |= _with_unlisted_periods(tables, day)
    standings = {table: found for table, runs in tables.items() if (found := _standing(runs, day))}
    own = [run for run in recent if run.pipeline and day_of(run) == day]
    named = [run for found in standings.values() for run in (found.run, *found.others[:MAX_OPEN])]
    records = history.get_many({run.id for run in (*own, *named)})

    by_pipeline: dict[str, dict[str | None, list[RunSummary]]] = defaultdict(dict)
    for (name, part), runs in tables.items():
        by_pipeline[name][part] = runs
    lines: dict[PipelineTable, TableSummary] = {}
    for name in by_pipeline.keys() | pipelines.keys():
        parts = by_pipeline[name]
        ran = [
            _table_summary(standings[name, part], runs, records, day, pipelines.get(name))
            for part, runs in parts.items()
            if (name, part) in standings and not _is_got_past(standings[name, part].run, parts, day)
        ]
        absent = _absent(name, pipelines, parts, ran, day, at, is_paused)
        for line in (*ran, *absent):
            table = (line.pipeline, line.part)
            lines[table] = _merged(lines[table], line) if table in lines else line
        for line in ran:  # its tables now carry its fault
            if not line.is_table and any(other.run_id == line.run_id for other in absent):
                del lines[name, line.part]
    for table, line in lines.items():
        if table in tables:
            line = _with_skipped_days(line, pipelines.get(line.pipeline), tables[table], day)
            earlier = [one.standing for one in trends.days(tables[table], day)[:-1]]
            lines[table] = replace(line, month=[*earlier, line.standing])
    worst_first = sorted(lines.values(), key=lambda line: (formatting.RANK[line.standing], line.subject))
    night = Period.day(day + timedelta(days=1), zone)
    backfills = [
        run for run in recent if run.pipeline and day_of(run) < day and night.start <= run.started_at < night.end
    ]
    backfills.sort(key=lambda run: formatting.RANK[formatting.status_of(run)])
    summary = NightSummary(day, at, worst_first, backfills, history.undelivered_alerts(), history.mutes())
    return NightData(summary, list(records.values()), tables, pipelines)


def _pipelines(project: Project) -> dict[str, Pipeline | None]:
    """Each pipeline, or None if its file cannot be read. The error is dropped, as it may quote the file."""
    found: dict[str, Pipeline | None] = {}
    for path in project.pipeline_files():
        try:
            found[path.stem] = read_pipeline(path)
        except (ConfigError, OSError):
            found[path.stem] = None
    return found


def _with_older_runs(
    history: History,
    tables: dict[PipelineTable, list[RunSummary]],
    pipelines: dict[str, Pipeline | None],
    since: datetime,
) -> dict[PipelineTable, list[RunSummary]]:
    """A table's history is read further back only if it has an older failure that the recent runs do not cover."""
    troubled = trends.by_table(history.troubled(until=since))
    found, running = {}, {name for name, _ in tables}
    for table in tables.keys() | troubled.keys():
        runs, older = tables.get(table, []), troubled.get(table, [])
        reads = _reads(pipelines.get(table[0]), table[1]) if any(run.extent.may_be for run in (*runs, *older)) else None
        is_retired = not runs and (table[0] not in pipelines or table[0] in running)
        if not is_retired and (earliest := reach_back(read_as([*runs, *older], reads), since)):
            runs = [*runs, *(run for run in history.summaries(*table, earliest, since) if run.part == table[1])]
        if runs:
            found[table] = read_as(runs, reads)
    return found


def _reads(pipeline: Pipeline | None, part: str | None) -> Reads | None:
    if pipeline and ((pipeline.source.tables and part) or part in pipeline.hops()):
        with suppress(ConfigError):  # its next run reports the mistake
            return Job(pipeline, Period.day_before(now(), pipeline.timezone)).for_part(part).reads
    return None


def _with_unlisted_periods(
    tables: dict[PipelineTable, list[RunSummary]], day: date
) -> dict[PipelineTable, list[RunSummary]]:
    """When a pipeline cannot list its tables, each that is read by period lacks that period, with no run to say so."""
    found = {}
    for (name, part), faults in tables.items():
        if part != LISTING or not (lost := [one.covering("period") for one in faults if day_of(one) < day]):
            continue
        dated = {table: runs for table, runs in tables.items() if table[0] == name and runs[0].extent.rows == "period"}
        covering = (run for runs in dated.values() for run in runs if run.extent.rows == "period")
        still_open = open_runs(_newest_first([*lost, *covering])) if dated else []
        if lost := [run for run in still_open if run.part == LISTING]:
            for table, runs in dated.items():
                found[table] = _newest_first([*runs, *(replace(run, part=table[1]) for run in lost)])
    return found


def _newest_first(runs: list[RunSummary]) -> list[RunSummary]:
    return sorted(runs, key=lambda run: run.started_at, reverse=True)


def _standing(newest_first: list[RunSummary], day: date) -> Standing | None:
    """A day's own runs are judged as they stood then. Another day's are carried only while they stand today."""
    own = [run for run in newest_first if day_of(run) == day]
    still_open = open_runs(newest_first)
    carried = [run for run in still_open if day_of(run) < day]
    carried += seen_since(own, (run for run in still_open if day_of(run) > day))
    until_then = [run for run in newest_first if day_of(run) <= day]
    return standing_of(own, until_then, carried) if own or carried else None


def _is_got_past(run: RunSummary, parts: dict[str | None, list[RunSummary]], day: date) -> bool:
    """For a fault of a whole pipeline, such as listing its tables."""
    others = (other for runs in parts.values() for other in runs if day_of(other) == day)
    return run.extent.rows == "none" and any(other.started_at > run.started_at for other in others)


def _table_summary(
    standing: Standing,
    newest_first: list[RunSummary],
    records: dict[str, RunRecord],
    day: date,
    pipeline: Pipeline | None,
) -> TableSummary:
    run, own = records[standing.run.id], [one for one in newest_first if day_of(one) == day]
    findings, stands = explanations.findings(run), {one.id for one in (standing.run, *standing.others)}
    if replaced := sum(is_troubled(one) and one.id not in stands for one in own):
        findings.append(f"{wording.counted(replaced, 'other run')} of this day did not tie out")
    if unlisted := len(standing.others[MAX_OPEN:]):
        findings.append(f"{wording.counted(unlisted, 'more run')} did not tie out either: see the trends")
    is_carried = day_of(standing.run) != day
    latest = run if run.undoes else next((records[one.id] for one in own if one.published), run)
    outcome = explanations.outcome(run, last_published(standing.run, newest_first), report_zone())
    if is_troubled(standing.run) and (later := replacements(newest_first, [standing.run]).get(run.id)):
        outcome = f"{wording.outcome(run)} The run for {day_of(later)} has since replaced this one."
    is_table = standing.run.extent.rows != "none" or bool(
        pipeline and not pipeline.source.tables and run.part in pipeline.hops()
    )
    return TableSummary(
        run.pipeline or "",
        standing.run.part,
        standing.status,
        run.owner,
        run.id,
        len(own),
        run.published,
        outcome,
        run.rows.source,
        run.rows.target,
        run.rows.missing,
        run.rows.extra,
        run.rows.changed,
        round(sum(run.seconds.values()), 3),
        [*(wording.cause(cause, run.rows) for cause in run.causes), *map(wording.bridge, run.bridges)],
        findings,
        [*(f"not done: {explanations.activity(step)}" for step in run.pending), *run.left_out],
        is_table=is_table,
        since=day_of(standing.run) if is_carried else None,
        changes=latest.changes if latest.published and (own or not is_carried) else None,
        sweep=wording.sweep(latest.sweep) if latest.sweep and latest.published else None,
        open=[
            OpenRun(one.id, day_of(one), formatting.status_of(one), explanations.still_open(records[one.id]))
            for one in standing.others[:MAX_OPEN]
        ],
    )


def _absent(
    name: str,
    pipelines: dict[str, Pipeline | None],
    parts: dict[str | None, list[RunSummary]],
    ran: list[TableSummary],
    day: date,
    at: datetime,
    is_paused: Callable[[str], bool | None],
) -> list[TableSummary]:
    """Tables that should have run and have not. Those named by a pattern are taken to be those last read."""
    if name not in pipelines:
        return []
    if not (pipeline := pipelines[name]):
        return [
            TableSummary(
                name, None, "error", findings=[f"its file cannot be read: `tieout run {name}` shows the mistake"]
            )
        ]
    own = {part: [run for run in runs if day_of(run) == day] for part, runs in parts.items()}
    earlier = [run for runs in parts.values() for run in runs if day_of(run) < day and run.extent.rows != "none"]
    last_day = max(map(day_of, earlier), default=None)
    expected: Iterable[str | None] = pipeline.hops()
    if pipeline.source.tables:
        read = [run.part for run in earlier if day_of(run) == last_day and run.source_rows is not None]
        read += [part for part, runs in own.items() if any(run.extent.rows != "none" for run in runs)]
        fault = next((line for line in ran if not line.is_table), None)
        if fault and (stopped := [part for part in read if not own[part]]):
            return [replace(fault, part=part, is_table=True) for part in stopped]
        expected = dict.fromkeys(read) or ([] if fault else [None])
    slots, lines, holder = scheduled_slots(pipeline, day), [], None
    for part in expected:
        runs = own.get(part, [])
        if holder and not runs:
            how = "did not tie out" if holder.standing == "fail" else "was not published"
            words = f"held back, because the hop before it, {holder.part}, {how}"
            lines.append(TableSummary(name, part, "missing", pipeline.owner, findings=[words]))
            continue
        if pipeline.then and runs and not any(run.published for run in runs):
            holder = next((line for line in ran if line.part == part), None)
        if words := _missed(pipeline, slots, runs, at):
            if not runs:
                words += f"; last ran for {last_day}" if last_day else f"; no earlier run in {trends.DAYS} days"
            lines.append(TableSummary(name, part, "missing", pipeline.owner, findings=[words]))
        elif slots and not runs:
            words = f"due at {formatting.moment(slots[0].due, pipeline.timezone)}"
            lines.append(TableSummary(name, part, "idle", pipeline.owner, findings=[words]))
    if not holder and any(line.standing == "missing" for line in lines):
        unasked = None if any(own.values()) else "its schedule may be paused in Airflow, which was not asked"
        if hint := {True: "its schedule is paused in Airflow", False: None, None: unasked}[is_paused(name)]:
            return [replace(line, findings=[*line.findings, hint]) for line in lines]
    return lines


def _with_skipped_days(
    line: TableSummary, pipeline: Pipeline | None, newest_first: list[RunSummary], day: date
) -> TableSummary:
    """A table that is read by period does not catch up by itself."""
    if not pipeline or not pipeline.schedule or newest_first[0].extent.rows != "period":
        return line
    if not (days := skipped_days(pipeline, newest_first, day)) or _reads(pipeline, line.part) != "period":
        return line
    words = f"no run has covered all of {wording.counted(len(days), 'earlier day')}: {', '.join(map(str, days))}"
    worst = min(line.standing, "missing", key=formatting.RANK.__getitem__)
    return replace(line, standing=worst, findings=[words, *line.findings])


def _missed(pipeline: Pipeline, slots: list[Slot], runs: list[RunSummary], at: datetime) -> str:
    due = [slot for slot in slots if slot.due + GRACE <= at]
    missed = [slot for slot in due if not any(len(slots) == 1 or _satisfies_slot(run, slot) for run in runs)]
    if not missed:
        return ""
    words = f"was due at {formatting.moment(missed[0].due, pipeline.timezone)}"
    if len(slots) == 1:
        return words
    return f"{len(missed):,} of {wording.counted(len(due), 'run')} did not start; the first {words}"


def _satisfies_slot(run: RunSummary, slot: Slot) -> bool:
    """An increment loads what earlier runs left, as a whole table does."""
    extent = run.extent
    covers = extent.start and extent.end and extent.start <= slot.period.start and slot.period.end <= extent.end
    return bool(covers) or (extent.rows != "period" and run.started_at >= slot.due)


def _merged(ran: TableSummary, absent: TableSummary) -> TableSummary:
    if absent.standing == "idle" and ran.since:
        return ran
    worst = min(ran.standing, absent.standing, key=formatting.RANK.__getitem__)
    return replace(ran, standing=worst, findings=[*absent.findings, *ran.findings])
