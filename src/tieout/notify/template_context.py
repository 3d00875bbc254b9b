"""What an alert's template gets for each run. Users' templates depend on these field names."""

import shlex
from dataclasses import dataclass, replace
from datetime import timedelta

from tieout.model import wording
from tieout.model.check import Check, null_counts
from tieout.model.record import Fault, Rows, RunRecord, now
from tieout.notify.channels.message import one_line
from tieout.notify.events import AlertEvent, is_shared_outage, label_of
from tieout.notify.past_runs import PastRuns
from tieout.types.tolerance import SEVERITY

_MOST_LINES = 6
_LONGEST_NAME = 100


@dataclass(frozen=True)
class RunContext:
    name: str
    pipeline: str
    owner: str | None
    day: str | None
    run_id: str
    headline: str
    outcome: str  # what readers of the target see, and how old it is
    findings: list[str]
    advice: str
    commands: list[str]
    accepted: bool
    shared: bool  # the fault can stop other pipelines too
    detail: str
    gaps: list[str]  # earlier days that failed and were never published


def run_context(event: AlertEvent, past_runs: PastRuns, row_values: bool) -> RunContext:
    record = event.record
    label = label_of(record)
    advice = [label.advice] if label else []
    if label and label.infrastructure:
        advice.insert(0, "This is a fault of the infrastructure, not a mismatch in the data.")
    if event.type == "failure" and record.dag_id and record.pipeline not in past_runs.pipelines:
        advice.append("To run it again, clear the failed task in Airflow.")
    return RunContext(
        name=table_name(event.pipeline, record.part),
        pipeline=event.pipeline,
        owner=record.owner,
        day=str(record.day) if record.day else None,
        run_id=record.id,
        headline=_headline(record) + (f" ({label.name})" if label else ""),
        outcome=_outcome(event, past_runs),
        findings=_findings(record, row_values),
        advice=" ".join(advice),
        commands=_commands(event, past_runs),
        accepted=record.accepted is not None,
        shared=is_shared_outage(record),
        detail=event.detail,
        gaps=[str(day) for day in past_runs.unpublished_days(record)] if record.ties_out else [],
    )


def table_name(pipeline: str, part: str | None = None) -> str:
    return one_line(f"{pipeline} ({part})" if part else pipeline, _LONGEST_NAME)


def _headline(record: RunRecord) -> str:
    if record.is_stand_in:
        return "Failed" if record.errors else "Succeeded"
    return wording.headline(record)


def _outcome(event: AlertEvent, past_runs: PastRuns) -> str:
    record = event.record
    if event.type == "late":
        return past_runs.data_age(record)
    if record.is_stand_in:
        return past_runs.data_age(record) if record.errors else ""
    if record.mode == "verify" and record.verdict == "fail":
        return f"{wording.outcome(record)} Readers of the target see these differences now."
    if record.published or record.publishing or record.mode == "verify":
        return wording.outcome(record)
    return f"{wording.outcome(record)} {past_runs.data_age(record)}".strip()


def _findings(record: RunRecord, row_values: bool) -> list[str]:
    raised = (one for one in record.checks if one.status != "pass" and not _follows_from_the_rows(one, record))
    checks = sorted(raised, key=lambda one: -SEVERITY[one.status])
    lines = _capped([_finding(check, row_values) for check in checks], "check")
    if checks:
        causes = [
            f"Cause: {wording.cause(one, record.rows)}"
            + (f" (for example {one.example})" if row_values and one.example else "")
            for one in record.causes
        ]
        lines += _capped(causes, "cause")
    lines += [_fault_line(fault, row_values) for fault in record.errors[-3:]]
    if record.verdict == "error" and not record.errors and record.pending:
        lines.append(f"Never ran: {', '.join(record.pending)}")
    if record.accepted:
        lines.insert(0, f"Accepted by {record.accepted.by}: {record.accepted.reason}")
    if row_values and checks:
        for sample in (sample for sample in record.rows.samples[:3] if sample.key):
            lines.append(f"{sample.kind.capitalize()}: {', '.join(f'{k} = {v}' for k, v in sample.key.items())}")
    return list(dict.fromkeys(map(one_line, lines)))


def _follows_from_the_rows(check: Check, record: RunRecord) -> bool:
    """True of a null rate that missing or extra rows account for, where another line reports those."""
    if check.name != "null_rate" or check.column in record.rows.by_column:
        return False
    (nulls, rows), (target_nulls, target_rows) = null_counts(check.source), null_counts(check.target)
    paired = record.rows if record.key else Rows()
    fewest, most = min(target_rows - rows, -(paired.missing or 0)), max(target_rows - rows, paired.extra or 0)
    reported = any(
        one.name in ("row_count", "rows") and SEVERITY[one.status] >= SEVERITY[check.status] for one in record.checks
    )
    return reported and fewest <= target_nulls - nulls <= most


def _finding(check: Check, row_values: bool) -> str:
    if row_values:
        return wording.finding(check) + (f" (for example {check.example})" if check.example else "")
    return wording.finding(replace(check, group=None)) + (", in one group" if check.group else "")


def _fault_line(fault: Fault, row_values: bool) -> str:
    if fault.from_airflow:
        return fault.message
    return f"{fault.step}: {fault.message if row_values else fault.summary}"


def _capped(lines: list[str], noun: str) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {wording.counted(more, f'more {noun}')}"] if more > 1 else lines


def _commands(event: AlertEvent, past_runs: PastRuns) -> list[str]:
    record, commands = event.record, []
    if event.type not in ("failure", "late"):
        return []
    if record.pipeline in past_runs.pipelines:
        day = f" --date {record.day}" if past_runs.is_by_day(record) else ""
        commands.append(f"tieout run {shlex.quote(event.pipeline)}{day}")
    kept = record.staging and now() - record.started_at < timedelta(days=3)
    if record.verdict == "fail" and kept and not record.published:
        commands.append(f'tieout publish {shlex.quote(record.id)} --accept "why this is fine"')
    return commands
