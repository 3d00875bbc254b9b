"""Running a file of `checks/` against the staged rows."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from tieout.config.pipeline import DEFAULT_CHECK, SqlCheck
from tieout.config.project import Project
from tieout.engines.sql.session import Answer
from tieout.engines.sql.source import SqlSource
from tieout.errors import ConfigError
from tieout.model.check import Check, null_counts
from tieout.model.record import RunRecord
from tieout.steps.checked_rows import for_sql
from tieout.steps.job import Job
from tieout.types.tolerance import Status, Tolerance, limit

_HARMLESS = re.compile(r"[\w .:+-]*", re.ASCII)


def check_file(project: Project, name: str) -> Path:
    return project.file(f"checks/{name}.sql", built_in=name == DEFAULT_CHECK)


def run_sql_check(project: Project, job: Job, record: RunRecord, check: SqlCheck) -> tuple[Check, str]:
    """Gives the result, and the SQL that ran."""
    path = check_file(project, check.name)
    with for_sql(job, record) as rows:
        sql = _rendered(path, _values(job, record, rows))
        with rows.session.errors():
            answer = rows.session.run(sql)
    fault = _fault(answer)
    status: Status = "pass" if not fault else "fail" if check.blocking else "warn"
    return Check("sql", status=status, part=check.name, summary=fault or ""), sql


def _rendered(path: Path, values: Mapping[str, Any]) -> str:
    try:
        template = SandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(path.read_text("utf-8-sig"))
        return template.render(values).strip().rstrip(";")
    except jinja2.TemplateError as error:
        line = f":{error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise ConfigError(f"{path}{line}: {error.message}. A check can use {', '.join(values)}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _values(job: Job, record: RunRecord, rows: SqlSource) -> dict[str, Any]:
    source: dict[str, Any] = {"nulls": {}, "total": {}, "earliest": {}, "latest": {}}
    for check in (check for check in record.checks if not check.group):
        if check.name == "row_count":
            count = int(check.source or 0)
            slack = math.floor(limit((check.tolerance or Tolerance()).fail).of(Fraction(count)))
            source |= {"rows": count, "fewest_rows": count - slack, "most_rows": count + slack}
        elif check.name == "null_rate":
            source["nulls"][check.column] = null_counts(check.source)[0]
        elif check.name in ("amount_total", "date_range") and check.source and _HARMLESS.fullmatch(check.source):
            source[check.part or "total"][check.column] = check.source
    return {"table": rows.as_table, "source": source, **job.dates}


def _fault(answer: Answer) -> str | None:
    """As SQLCheckOperator judges, but on every row, and the text 'false' is false."""
    if not answer.rows:
        return "the query gave no row"
    failing = [row for row in answer.rows if not all(map(_is_true, row))]
    if not failing:
        return None
    places = [place for place in range(len(answer.names)) if not all(_is_true(row[place]) for row in failing)]
    names = [name if (name := answer.names[place]).isidentifier() else f"value {place + 1}" for place in places]
    share = f" in {len(failing):,} of {len(answer.rows):,} rows" if len(answer.rows) > 1 else ""
    return f"not true{share}: {', '.join(names)}"


def _is_true(value: Any) -> bool:
    if not isinstance(value, str):
        return bool(value)
    try:
        return bool(Decimal(value))  # MySQL's numbers arrive as text
    except InvalidOperation:
        return value.strip().lower() not in ("", "false", "f", "no", "n")
