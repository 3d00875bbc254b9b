"""The few figures of a run that lists and charts need, kept beside the record so that it need not be decoded."""

from dataclasses import dataclass
from datetime import date, datetime

from tieout.model.check import null_counts
from tieout.model.record import RunRecord
from tieout.types.tolerance import Status


@dataclass(frozen=True, slots=True)
class RunSummary:
    id: str
    pipeline: str | None
    part: str | None
    day: date | None
    started_at: datetime
    finished_at: datetime | None
    verdict: Status
    published: bool
    accepted: bool
    source_rows: int | None
    target_rows: int | None
    seconds: float  # of all steps
    amount_totals: dict[str, str]  # of the source, by column, exact
    null_rates: dict[str, float]  # of the source, by column, from 0 to 1


def trends(record: RunRecord) -> tuple[dict[str, str], dict[str, float]]:
    totals, rates = {}, {}
    for check in record.checks:
        if check.group or check.column is None or check.source is None:
            continue
        if check.name == "amount_total":
            totals[check.column] = check.source
        elif check.name == "null_rate":
            nulls, rows = null_counts(check.source)
            rates[check.column] = nulls / (rows or 1)
    return totals, rates
