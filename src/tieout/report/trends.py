"""Thirty days of one table: its verdicts, rows, totals, null rates and duration."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from html import escape

from markupsafe import Markup

from tieout.history import RunSummary
from tieout.history.alerts import PipelineTable
from tieout.model import wording
from tieout.report import formatting, links, shell
from tieout.report.charts import compact, line_chart
from tieout.report.standing import is_troubled, open_runs, standing_of

DAYS = 30
MAX_TOTALS = 6
MAX_NULL_RATES = 4
MAX_RUNS = 100


@dataclass(frozen=True, slots=True)
class TrendDay:
    day: date
    run: RunSummary | None  # that decides its standing
    standing: formatting.DisplayStatus
    troubled: int = 0  # other runs of the day that did not tie out


def day_of(run: RunSummary) -> date:
    return run.day or run.started_at.date()


def by_table(newest_first: Iterable[RunSummary]) -> dict[PipelineTable, list[RunSummary]]:
    tables = defaultdict(list)
    for run in newest_first:
        if run.pipeline:
            tables[run.pipeline, run.part].append(run)
    return dict(tables)


def days(newest_first: Sequence[RunSummary], last: date) -> list[TrendDay]:
    """The 30 days up to `last`, oldest first, each with the standing that its own runs give it."""
    runs = defaultdict(list)
    for run in newest_first:
        runs[day_of(run)].append(run)
    found = []
    for day in (last - timedelta(days=back) for back in reversed(range(DAYS))):
        if len(own := runs.get(day, [])) == 1:
            found.append(TrendDay(day, own[0], formatting.status_of(own[0])))
        elif own:
            status, run, _ = standing_of(own, own)
            found.append(TrendDay(day, run, status, sum(is_troubled(other) for other in own if other is not run)))
        else:
            found.append(TrendDay(day, None, "idle"))
    return found


def trend_page(table: PipelineTable, newest_first: Sequence[RunSummary], at_least_until: date | None = None) -> str:
    month = days(newest_first, max(at_least_until or date.min, *map(day_of, newest_first)))
    figures = _figures(month)
    return shell.render(
        "trend.html",
        links.trend_path(*table),
        pipeline=table[0],
        part=table[1],
        month=month,
        charts=_charts(month),
        figures=figures,
        figure_rows=_as_rows(*figures) if figures else "",
        runs=newest_first[:MAX_RUNS],
        open=open_runs(newest_first),
    )


def _charts(month: list[TrendDay]) -> list[Markup]:
    dates, runs = [day.day for day in month], [day.run for day in month]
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
    for column in _totalled(newest):
        values = [_float(run.amount_totals.get(column)) if run else None for run in runs]
        charts.append(
            line_chart(f"Total of {column}", dates, {column: values}, note=wording.amount(newest.amount_totals[column]))
        )
    if with_nulls := _moving_rates(measured[::-1]):
        moving = with_nulls[:MAX_NULL_RATES]
        rates = {column: [run.null_rates.get(column) if run else None for run in runs] for column in moving}
        title = "Null rates" if len(moving) > 1 else f"Null rate of {moving[0]}"
        note = f"the {len(moving)} of {len(with_nulls)} that moved most" if len(with_nulls) > len(moving) else ""
        charts.append(line_chart(title, dates, rates, words=_percent, note=note))
    return charts


def _totalled(run: RunSummary) -> list[str]:
    """Amounts with a fraction come first: the total of a column of ids says little."""
    return sorted(run.amount_totals, key=lambda column: "." not in run.amount_totals[column])[:MAX_TOTALS]


def _figures(month: list[TrendDay]) -> list[list[str]]:
    """The charts' figures with all their digits: headings, and then a row for each day, newest first."""
    runs = [(day.day, day.run) for day in reversed(month) if day.run and day.run.source_rows is not None]
    if not runs:
        return []
    totals, rates = _totalled(runs[0][1]), _moving_rates([run for _, run in runs])[:MAX_NULL_RATES]
    headings = ["Day", "Rows", *(f"Total of {name}" for name in totals), *(f"Null rate of {name}" for name in rates)]
    return [headings] + [
        [
            str(day),
            formatting.count(run.source_rows),
            *(wording.amount(run.amount_totals.get(name, "")) for name in totals),
            *(_share(run.null_rates.get(name)) for name in rates),
        ]
        for day, run in runs
    ]


def _as_rows(headings: list[str], *rows: list[str]) -> Markup:
    """Joined here, as a chart's dots are, for speed."""
    cells = [f'<td class="number" data-label="{escape(heading)}">' for heading in headings[1:]]

    def row(day: str, *figures: str) -> str:
        filled = (f"{cell}{escape(text)}</td>" for cell, text in zip(cells, figures, strict=True))
        return f"<tr><th>{day}</th>{''.join(filled)}</tr>"

    return Markup("\n".join(row(*one) for one in rows))


def _moving_rates(newest_first: Sequence[RunSummary]) -> list[str]:
    """The columns that have NULLs, those whose rate moved most first."""
    rates = {
        name: [run.null_rates[name] for run in newest_first if name in run.null_rates]
        for name in newest_first[0].null_rates
    }
    return sorted((name for name in rates if any(rates[name])), key=lambda name: min(rates[name]) - max(rates[name]))


def _share(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.4f}".rstrip("0").rstrip(".") + "%"


def _float(text: str | None) -> float | None:
    try:
        return float(text or "")
    except ValueError:  # absent, or masked
        return None


def _seconds(value: float) -> str:
    return f"{compact(value)} s"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
