"""What a DAG run asks of a pipeline: the period, and the values of Airflow's templates."""

import re
from datetime import date, datetime
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from croniter import croniter
from jinja2 import TemplateError

from tieout.config.ends import SourceSettings, TargetSettings
from tieout.config.pipeline import ONCE, Pipeline
from tieout.errors import ConfigError
from tieout.model.job import PLACEHOLDER
from tieout.model.period import Period

End = TypeVar("End", SourceSettings, TargetSettings)
_TEMPLATED = ("connection", "table", "query", "where", "staging_schema")
# PostgreSQL's array literals also start with two braces, so the first word must be one of Airflow's.
_EXPRESSION = re.compile(r"(?<!\{)\{\{\s*\(?\s*([a-z_]+)\b.*?\}\}", re.DOTALL)
_OF_A_DATED_RUN = re.compile(r"(ds|ts)(_nodash\w*)?|logical_date|(prev_)?data_interval_\w+")


def rendered(pipeline: Pipeline, context: Any) -> Pipeline:
    """The pipeline with Airflow's templates filled in. Tieout's own placeholders are left for each table's job."""

    def end(settings: End) -> End:
        texts = {name: text for name in _TEMPLATED if (text := getattr(settings, name, None))}
        return settings.model_copy(update={name: _render(text, context) for name, text in texts.items()})

    hops = tuple(hop.model_copy(update={"target": end(hop.target)}) for hop in pipeline.then)
    return pipeline.model_copy(update={"source": end(pipeline.source), "target": end(pipeline.target), "then": hops})


def _render(text: str, context: Any) -> str:
    def fill(match: re.Match[str]) -> str:
        is_date = _OF_A_DATED_RUN.fullmatch(match[1])
        if is_date and context.get(match[1]) is None:
            raise ConfigError(f"{match[0]} has no value, as this DAG run has no logical date. Trigger it with one.")
        if match[1] not in context:
            return match[0]
        try:
            return str(context["dag"].get_template_env().from_string(match[0]).render(**context))
        except TemplateError as error:
            raise ConfigError(f"Airflow cannot fill in {match[0]}: {error}.") from None

    return _EXPRESSION.sub(fill, text)


def period_of(context: Any, pipeline: Pipeline, day: str | None, follows_a_load: bool) -> tuple[Period, bool]:
    """The period that a DAG run covers, and whether a person chose it."""
    run, zone = context["dag_run"], pipeline.timezone
    kind, start, end = getattr(run.run_type, "value", run.run_type), run.data_interval_start, run.data_interval_end
    is_backfill = kind == "backfill"
    if asked := context["params"].get("date"):
        return Period.day(_day(asked), zone), True
    if day:
        return Period.day(_day(_render(day, context)), zone), kind != "scheduled"
    if start and end and start < end:
        if kind in ("scheduled", "backfill"):
            return Period.between_runs(start, end, zone), is_backfill
        if kind == "manual" and not _is_inferred(context["dag"], run):
            is_whole_days = len({moment.astimezone(ZoneInfo(zone)).time() for moment in (start, end)}) == 1
            return Period.between_runs(start, end, zone) if is_whole_days else Period(start, end, zone), True
    if follows_a_load and context.get("ds") and _depends_on_the_day(pipeline):
        return Period.day(_day(context["ds"]), zone), is_backfill
    # A run of @once is dated from the DAG's start, which says nothing of when it runs.
    moment = run.start_date if context["dag"].schedule == ONCE else run.logical_date or run.run_after
    return Period.day_before(moment or run.run_after, zone), is_backfill


def _is_inferred(dag: Any, run: Any) -> bool:
    """Whether a manual run's interval is the one that Airflow fills in: the schedule's last whole one."""
    start, end, moments = run.data_interval_start, run.data_interval_end, (run.logical_date, run.run_after)
    cron = getattr(dag.timetable, "expression", None) or getattr(dag.timetable, "_expression", None)
    if not cron:
        return end in moments

    def after(moment: datetime) -> datetime:
        following: datetime = croniter(cron, moment.astimezone(ZoneInfo(dag.timezone.name))).get_next(datetime)
        return following

    return after(start) == end and any(moment and end <= moment < after(end) for moment in moments)


def _depends_on_the_day(pipeline: Pipeline) -> bool:
    texts = (getattr(end, name, None) or "" for end in (pipeline.source, pipeline.target) for name in _TEMPLATED)
    return bool(pipeline.window or pipeline.target.partition or any(map(PLACEHOLDER.search, texts)))


def _day(given: object) -> date:
    try:
        return date.fromisoformat(str(given))
    except ValueError:
        raise ConfigError(f"The business day '{given}' is not a date. Write it as YYYY-MM-DD.") from None
