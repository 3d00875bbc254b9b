"""The words for a verdict, a check and a figure. The terminal, alerts, reports and Data Docs all use these."""

from dataclasses import asdict
from decimal import Decimal

from tieout.model.check import CLOCK_CHANGE, FIGURES, Check, null_counts
from tieout.model.record import OLD_VALUES, Bridge, Cause, Rows, RunRecord, Sweep
from tieout.model.staging import Changes
from tieout.types.values import distance, number, plain


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(text: str, signed: bool = False) -> str:
    """Thousands separated, and no digit changed."""
    value = number(text)
    return text if value is None else format(value, "+,f" if signed and value else ",f")


def subject(record: RunRecord) -> str:
    name = record.pipeline or record.target
    return f"{name} ({record.part})" if record.part else name


def headline(record: RunRecord) -> str:
    if record.undoes:
        return "Taken back"
    if record.source == OLD_VALUES:
        return "Not taken back"
    if record.is_unfinished:
        return "Not finished"
    if record.accepted:
        return "Does not tie out, published by hand"
    return {
        "pass": "Ties out",
        "warn": "Ties out, with warnings",
        "fail": "Does not tie out",
        "error": "Could not be checked",
    }[record.verdict]


def outcome(record: RunRecord) -> str:
    """What readers of the target see now."""
    if record.undoes:
        return f"Took back run {record.undoes}: {changes(record.changes or Changes())}."
    if record.mode == "verify":
        return "Nothing was moved."
    if record.published and record.changes:
        undone = f" Taken back since, by {record.undone_by}." if record.undone_by else ""
        return f"Published {counted(record.rows.target or 0, 'row')}: {changes(record.changes)}.{undone}"
    if record.published:
        return f"Published {counted(record.rows.target or 0, 'row')}."
    if record.publishing:
        return "It may have been published: the target holds either its old rows or all of the new ones."
    planned = f" It would have been {changes(record.changes)}." if record.changes else ""
    return f"Nothing was published: the target is as it was.{planned}"


def changes(counts: Changes) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in asdict(counts).items())


def sweep(swept: Sweep) -> str:
    """'a sweep of 2,000,000 rows; the last full round ended 2024-05-01 01:10 UTC'."""
    if swept.is_whole:
        return "a sweep of the whole table"
    ended = swept.round_ended_at and f"the last full round ended {swept.round_ended_at:%Y-%m-%d %H:%M} UTC"
    return f"a sweep of {counted(swept.rows, 'row')}, and {ended or 'no full round has ended yet'}"


def label(check: Check) -> str:
    """'row count', 'null rate of team', 'date range of hired, latest', 'SQL check no_future_orders'."""
    words = {"sql": "SQL check", "expectation": "suite"}.get(check.name, check.name.replace("_", " "))
    if check.part and check.name != "date_range":
        words += f" {check.part}"
    if check.column:
        words += f" of {check.column}"
    if check.part and check.name == "date_range":
        words += f", {check.part}"
    return f"{words} where {check.group}" if check.group else words


def figure(check: Check, text: str | None) -> str:
    """`check.source` or `check.target`, for people."""
    if text is None:
        return "none" if check.name in FIGURES else ""
    if check.name == "null_rate":
        nulls, rows = null_counts(text)
        return f"{nulls:,} ({100 * nulls / rows:.3g}%)" if nulls else "0"
    return text if check.name == "date_range" else amount(text)


def gap(check: Check) -> str:
    """Target less source. Empty where they agree, or where no amount lies between them."""
    if check.name == "null_rate":
        difference: Decimal | None = Decimal(null_counts(check.target)[0] - null_counts(check.source)[0])
    else:
        difference = distance(check.source, check.target) if check.name in FIGURES else None
    if not difference:
        return ""
    return span(difference) if check.name == "date_range" else amount(format(difference, "f"), signed=True)


def span(seconds: Decimal) -> str:
    """'+7 h', '-1 d', '+0.25 s': the largest unit that gives a whole number."""
    units = (("d", 86400), ("h", 3600), ("min", 60))
    unit, size = next(((unit, size) for unit, size in units if not seconds % size), ("s", 1))
    return f"{amount(plain(seconds / size), signed=True)} {unit}"


def finding(check: Check) -> str:
    """One line, such as 'row count: source 1,000, target 998'. It holds no row's key and no sample."""
    if check.name == CLOCK_CHANGE:
        return f"clock change in {check.column}, {counted(check.doubts, 'row')}: {check.summary}"
    if check.name not in FIGURES:
        return f"{label(check)}: {check.summary}" if check.summary else label(check)
    figures = f"source {figure(check, check.source)}, target {figure(check, check.target)}"
    return f"{label(check)}: {figures}{f' ({check.summary})' if check.summary else ''}"


def differences(rows: Rows) -> str:
    """'2 missing, 450 changed'."""
    counts = {"missing": rows.missing, "extra": rows.extra, "changed": rows.changed}
    words = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    return f"{words} ({rows.tolerated:,} within tolerance)" if rows.tolerated else words or "every value agrees"


def cause(found: Cause, rows: Rows) -> str:
    """'bonus_percent: rounded from 3 to 2 places (all 450 differences)'."""
    if found.column not in rows.by_column or found.kind in ("missing_day", "missing_tail"):
        return f"{found.summary} ({counted(found.rows, 'row')})"
    differences = rows.by_column[found.column]
    share = (
        f"all {differences:,} differences" if found.rows == differences > 1 else f"{found.rows:,} of {differences:,}"
    )
    return f"{found.column}: {found.summary} ({share})"


def bridge(steps: Bridge) -> str:
    parts = {"missing rows": steps.missing, "extra rows": steps.extra, "changed values": steps.changed}
    shares = [f"{amount(share, signed=True)} from {origin}" for origin, share in parts.items() if number(share)]
    return f"{steps.column} is off by {amount(steps.gap, signed=True)}: {', '.join(shares)}"
