"""The periodic check: finds late runs, sends reminders, and retries undelivered alerts."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

from tieout.config.connections import Lookup, outside_a_task
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project, read_pipeline, salvage_schedule
from tieout.errors import ConfigError, TieoutError
from tieout.history import History
from tieout.model.record import RunRecord, now
from tieout.notify.channels.message import rough_duration
from tieout.notify.dispatch import Dispatcher
from tieout.notify.events import AlertEvent, event_of, mistake_record
from tieout.report.pages import write_run_page

_CLOCK_SKEW = timedelta(seconds=30)  # a worker whose clock is behind seems to start a run before it is due


def watch(project: Project, lookup: Lookup = outside_a_task) -> None:
    """Meant to be called every few minutes. Raises if the history store is down, and at the end if a file is broken."""
    history = History(project.history_url)
    incidents = history.alerts.incidents()
    dispatcher = Dispatcher(project, lookup)
    scheduled, broken = _read_all(project)
    late = [event for pipeline in scheduled if (event := _late_event(dispatcher, history, pipeline))]
    dispatcher.dispatch(late)
    for record in broken:
        if [one.errors for one in history.runs(record.pipeline, limit=1)] != [record.errors]:
            history.add(record)  # once, for the reminders and the nightly report
            write_run_page(project, record)
            dispatcher.dispatch([event_of(record)])

    # Only pipelines that still exist: nothing would ever end the incident of a deleted one.
    every, known = dispatcher.settings.remind_every, dispatcher.past_runs.pipelines
    failing = [one for one in incidents if one.event == "failure" and one.pipeline in known and not one.cleared]
    due = [one for one in failing if every and now() - one.told_at >= every]
    for name, channel in dispatcher.settings.channels.items():
        run_ids = [one.run_id for one in due if one.channel == name and one.run_id]
        if run_ids and channel.type != "console":
            dispatcher.remind(name, [event_of(record) for record in _stored(history, run_ids)])
    if broken:
        raise ConfigError("\n".join(record.errors[0].message for record in broken))


def _read_all(project: Project) -> tuple[list[Pipeline], list[RunRecord]]:
    """The pipelines that have a cron line, and a record for each file with a mistake."""
    scheduled, broken = [], []
    for path in project.pipeline_files():
        try:
            if croniter.is_valid((pipeline := read_pipeline(path)).schedule or ""):
                scheduled.append(pipeline)
        except (TieoutError, OSError) as error:
            broken.append(mistake_record(salvage_schedule(path), str(error)))
    return scheduled, broken


def _stored(history: History, run_ids: list[str]) -> Iterator[RunRecord]:
    for run_id in run_ids:
        with suppress(ConfigError):  # pruned
            yield history.get(run_id)


def _late_event(dispatcher: Dispatcher, history: History, pipeline: Pipeline) -> AlertEvent | None:
    """A pipeline that Airflow has never run is not late: it has not been switched on."""
    last = history.last_in_airflow(pipeline.name)
    if last is None:
        return None
    (newest,) = history.summaries(pipeline.name, limit=1)
    grace, zone = dispatcher.settings.late_after, ZoneInfo(pipeline.timezone)
    due = croniter(pipeline.schedule or "", (newest.started_at + _CLOCK_SKEW).astimezone(zone)).get_next(datetime)
    record = RunRecord(last.id, pipeline.name, owner=pipeline.owner, tags=pipeline.tags, mode=pipeline.mode)
    if newest.id == last.id and last.finished_at is None:
        usual = timedelta(seconds=(dispatcher.past_runs.usual_seconds(last) or 0) * dispatcher.settings.slow_factor)
        if (running := now() - last.started_at) < grace + usual:
            return None
        detail = f"Its run started {rough_duration(running)} ago and has not ended."
        return AlertEvent("late", replace(record, log_url=last.log_url), detail=detail)
    if now() - due < grace:
        return None
    when = f"{due:%Y-%m-%d %H:%M} {pipeline.timezone}, {rough_duration(now() - due)} ago"
    return AlertEvent(
        "late", record, detail=f"It was due at {when}, and has not started. Is the DAG paused, or queued?"
    )
