"""What an alert says about one run, in words that a template arranges."""

import shlex
from dataclasses import dataclass, replace
from datetime import timedelta

from tieout.model import wording
from tieout.model.check import Check
from tieout.model.record import RunRecord, now
from tieout.notify.background import Background
from tieout.notify.faults import diagnose, is_from_a_callback
from tieout.notify.message import one_line
from tieout.notify.news import News, is_shared, is_stand_in
from tieout.types.tolerance import SEVERITY

_MOST_LINES = 6
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Facts:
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
    shared: bool
    detail: str
    gaps: list[str]  # earlier days that failed and were never published


def facts(news: News, background: Background, row_values: bool) -> Facts:
    record = news.record
    kind = diagnose(record.errors[-1], record).kind if record.errors and record.verdict == "error" else None
    advice = [kind.advice] if kind and kind.advice else []
    if kind and kind.infrastructure:
        advice.insert(0, "This is a fault of the infrastructure, not a mismatch in the data.")
    commands = _commands(news, background)
    if news.event == "failure" and record.dag_id and record.pipeline not in background.pipelines:
        advice.append("To run it again, clear the failed task in Airflow.")
    return Facts(
        name=name(news.pipeline, record.part),
        pipeline=news.pipeline,
        owner=record.owner,
        day=str(record.day) if record.day else None,
        run_id=record.id,
        headline=_headline(record) + (f" ({kind.name})" if kind and kind.advice else ""),
        outcome=_outcome(news, background),
        findings=_findings(record, row_values),
        advice=" ".join(advice),
        commands=commands,
        accepted=record.accepted is not None,
        shared=is_shared(record),
        detail=news.detail,
        gaps=[str(day) for day in background.gaps(record)] if record.ties_out else [],
    )


def name(pipeline: str, part: str | None) -> str:
    return one_line(f"{pipeline} ({part})" if part else pipeline, _LONGEST_NAME)


def _headline(record: RunRecord) -> str:
    if is_stand_in(record):
        return "Failed" if record.errors else "Succeeded"
    return wording.headline(record)


def _outcome(news: News, background: Background) -> str:
    record = news.record
    if news.event == "late":
        return background.age(record)
    if is_stand_in(record):
        return background.age(record) if record.errors else ""
    if record.mode == "verify" and record.verdict == "fail":
        return f"{wording.outcome(record)} Readers of the target see these differences now."
    if record.published or record.mode == "verify":
        return wording.outcome(record)
    cut_short = [fault.message for fault in record.errors if is_from_a_callback(fault)]
    if not record.pending and any("publish" in text or "timed out" in text for text in cut_short):
        return "It may have been publishing: the target holds either its old rows or all of the new ones."
    return f"{wording.outcome(record)} {background.age(record)}".strip()


def _findings(record: RunRecord, row_values: bool) -> list[str]:
    checks = sorted((one for one in record.checks if one.status != "pass"), key=lambda one: -SEVERITY[one.status])
    lines = _first([_finding(check, row_values) for check in checks], "check")
    if checks:
        causes = [
            f"Cause: {wording.cause(one, record.rows)}"
            + (f" (for example {one.example})" if row_values and one.example else "")
            for one in record.causes
        ]
        lines += _first(causes, "cause")
    for fault in record.errors[-3:]:
        words = fault.message if row_values else diagnose(fault, record).words
        lines.append(words if is_from_a_callback(fault) else f"{fault.step}: {words}")
    if record.verdict == "error" and not record.errors and record.pending:
        lines.append(f"Never ran: {', '.join(record.pending)}")
    if record.accepted:
        lines.insert(0, f"Accepted by {record.accepted.by}: {record.accepted.reason}")
    if row_values and checks:
        for sample in (sample for sample in record.rows.samples[:3] if sample.key):
            lines.append(f"{sample.kind.capitalize()}: {', '.join(f'{k} = {v}' for k, v in sample.key.items())}")
    return list(dict.fromkeys(map(one_line, lines)))


def _finding(check: Check, row_values: bool) -> str:
    if row_values:
        return wording.finding(check) + (f" (for example {check.example})" if check.example else "")
    return wording.finding(replace(check, group=None)) + (", in one group" if check.group else "")


def _first(lines: list[str], noun: str) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {wording.counted(more, f'more {noun}')}"] if more > 1 else lines


def _commands(news: News, background: Background) -> list[str]:
    record, commands = news.record, []
    if news.event not in ("failure", "late"):
        return []
    if record.pipeline in background.pipelines:
        day = f" --date {record.day}" if background.is_by_day(record) else ""
        commands.append(f"tieout run {shlex.quote(news.pipeline)}{day}")
    kept = record.staging and now() - record.started_at < timedelta(days=3)
    if record.verdict == "fail" and kept and not record.published:
        commands.append(f'tieout publish {shlex.quote(record.id)} --accept "why this is fine"')
    return commands
