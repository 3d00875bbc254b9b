"""The nightly report as JSON and as CSV."""

import csv
import io

import msgspec

from tieout.report.night_summary import NightSummary

_COLUMNS = (
    "pipeline", "part", "standing", "owner", "published", "source_rows", "target_rows", "missing", "extra", "changed",
    "seconds", "runs", "run_id", "causes", "findings", "skipped",
)  # fmt: skip
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # and their full-width forms


def as_json(night: NightSummary) -> str:
    summary = {"verdict": night.verdict, "headline": night.headline, "counts": night.counts}
    return msgspec.json.format(msgspec.json.encode(summary | msgspec.to_builtins(night)), indent=1).decode()


def as_csv(night: NightSummary) -> str:
    """One row a table. Excel needs the byte order mark to read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["day", *_COLUMNS])
    writer.writerows([str(night.day), *(_cell(getattr(line, name)) for name in _COLUMNS)] for line in night.lines)
    return f"\ufeff{text.getvalue()}"


def _cell(value: object) -> object:
    """An apostrophe in front keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list):
        value = " | ".join(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_SIGNS) else value
