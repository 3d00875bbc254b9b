"""Thirty days of one table: its verdicts, rows, totals, null rates and duration."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from markupsafe import Markup

from tieout.history import RunSummary
from tieout.history.alerts import PipelineTable
from tieout.model import wording
from tieout.report import formatting, links, shell
from tieout.report.charts import compact, line_chart

DAYS = 30
MAX_TOTALS = 6
MAX_NULL_RATES = 4
MAX_RUNS = 100


@dataclass(frozen=True, slots=True)
class TrendDay:
    day: date
    last: RunSummary | None
    standing: formatting.DisplayStatus
    troubled: int = 0  # earlier runs of the day that did not tie out


def day_of(run: RunSummary) -> date:
    return run.day or run.started_at.date()


def by_table(newest_first: Iterable[RunSummary]) -> dict[PipelineTable, list[RunSummary]]:
    tables = defaultdict(list)
    for run in newest_first:
        if run.pipeline:
            tables[run.pipeline, run.part].append(run)
    return dict(tables)


def days(newest_first: Sequence[RunSummary], last: date) -> list[TrendDay]:
    """The 30 days up to `last`, oldest first, each with the status of its last run."""
    runs = defaultdict(list)
    for run in newest_first:
        runs[day_of(run)].append(run)
    found = []
    for day in (last - timedelta(days=back) for back in reversed(range(DAYS))):
        if day in runs:
            newest, *earlier = runs[day]
            troubled = sum(run.accepted or run.verdict in ("fail", "error") for run in earlier)
            found.append(TrendDay(day, newest, formatting.status_of(newest), troubled))
        else:
            found.append(TrendDay(day, None, "idle"))
    return found


def trend_page(table: PipelineTable, newest_first: Sequence[RunSummary], at_least_until: date | None = None) -> str:
    month = days(newest_first, max(at_least_until or date.min, *map(day_of, newest_first)))
    return shell.render(
        "trend.html",
        links.trend_path(*table),
        pipeline=table[0],
        part=table[1],
        month=month,
        charts=_charts(month),
        runs=newest_first[:MAX_RUNS],
    )


def _charts(month: list[TrendDay]) -> list[Markup]:
    dates, runs = [day.day for day in month], [day.last for day in month]
    measured = [run for run in runs if run and run.source_rows is not None]
    if not measured:
        return []
    newest = measured[-1]
    rows = {"source": [run.source_rows if run else None for run in runs]}
    if any(run.source_rows != run.target_rows for run in measured):
        rows["target"] = [run.target_rows if run else None for run in runs]
    seconds = {"duration": [run.seconds if run else None for run in runs]}
    charts = [
        line_chart("Rows", dates, rows, note=formatting.count(newest.source_rows)),
        line_chart("Duration", dates, seconds, words=_seconds, note=formatting.duration(newest.seconds)),
    ]
    # Amounts with a fraction come first: the total of a column of ids says little.
    totals = sorted(newest.amount_totals.items(), key=lambda total: "." not in total[1])
    for column, total in totals[:MAX_TOTALS]:
        values = [_float(run.amount_totals.get(column)) if run else None for run in runs]
        charts.append(line_chart(f"Total of {column}", dates, {column: values}, note=wording.amount(total)))
    rates = {column: [run.null_rates.get(column) if run else None for run in runs] for column in newest.null_rates}
    if with_nulls := [column for column, values in rates.items() if any(values)]:
        moving = sorted(with_nulls, key=lambda column: -_range(rates[column]))[:MAX_NULL_RATES]
        title = "Null rates" if len(moving) > 1 else f"Null rate of {moving[0]}"
        note = f"the {len(moving)} of {len(with_nulls)} that moved most" if len(with_nulls) > len(moving) else ""
        charts.append(line_chart(title, dates, {name: rates[name] for name in moving}, words=_percent, note=note))
    return charts


def _float(text: str | None) -> float | None:
    try:
        return float(text or "")
    except ValueError:  # absent, or masked
        return None


def _range(values: list[float | None]) -> float:
    known = [value for value in values if value is not None]
    return max(known) - min(known)


def _seconds(value: float) -> str:
    return f"{compact(value)} s"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
