"""Running a file of `checks/` against the staged rows."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from tieout.config.pipeline import DEFAULT_CHECK, SqlCheck
from tieout.config.project import Project
from tieout.engines.scratch import for_sql, is_shallow
from tieout.engines.sql.session import Answer
from tieout.errors import ConfigError
from tieout.model.check import Check, null_counts
from tieout.model.job import TableJob
from tieout.model.record import StageResult
from tieout.model.selection import with_query_in_front
from tieout.steps.stage import checked_rows
from tieout.types.tolerance import Status, Tolerance, limit

Query: TypeAlias = Callable[[str], Answer]
Judge: TypeAlias = Callable[[str, Query], str | None]  # runs a check's SQL, and says what is wrong

_TABLE = "_tieout_rows"
_ALIAS = re.compile(
    r"\s+(?!(where|group|order|having|limit|offset|fetch|window|qualify|for|union|except|intersect|on|using|join|inner"
    r'|left|right|full|cross|natural)\b)[\w"`\[]',
    re.IGNORECASE,
)
_HARMLESS = re.compile(r"[\w .:+-]*", re.ASCII)


def check_file(project: Project, name: str) -> Path:
    return project.file(f"checks/{name}.sql", built_in=name == DEFAULT_CHECK)


def judge_rows(sql: str, query: Query) -> str | None:
    """As SQLCheckOperator judges, but on every row."""
    return what_is_false(truth_values(query(sql)))


def run_sql_check(
    project: Project, job: TableJob, staged: StageResult, check: SqlCheck, judge: Judge = judge_rows
) -> tuple[Check, str]:
    """Gives the result, and the SQL that ran."""
    path = check_file(project, check.name)
    with checked_rows(job, staged) as checked, for_sql(checked) as rows:
        sql = _rendered(path, {"table": _TABLE, "source": _source_figures(staged), **job.dates})
        shallow = with_query_in_front(sql, _TABLE, rows.sql) if is_shallow(rows) and _TABLE in sql else None
        sql = shallow or _with_table(sql, rows.as_table)
        fault = judge(sql, rows.query)
    if fault and check.name == DEFAULT_CHECK:
        fault = "the target database's own count of the rows does not agree with the source's"
    status: Status = "pass" if not fault else "fail" if check.blocking else "warn"
    return Check("sql", status=status, part=check.name, summary=fault or ""), sql


def _with_table(sql: str, table: str) -> str:
    """A check may use `{{ table }}` as it would a name. Where that stands for a subquery, it needs an alias."""

    def fill(found: re.Match[str]) -> str:
        if not table.startswith("("):
            return table
        if sql.startswith(".", found.end()):
            return _TABLE
        return table if _ALIAS.match(sql, found.end()) else f"{table} {_TABLE}"

    return re.sub(_TABLE, fill, sql)


def _rendered(path: Path, values: Mapping[str, Any]) -> str:
    try:
        template = SandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(path.read_text("utf-8-sig"))
        return template.render(values).strip().rstrip(";")
    except jinja2.TemplateError as error:
        line = f":{error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise ConfigError(f"{path}{line}: {error.message}. A check can use {', '.join(values)}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _source_figures(staged: StageResult) -> dict[str, Any]:
    source: dict[str, Any] = {"nulls": {}, "total": {}, "earliest": {}, "latest": {}}
    for check in (check for check in staged.checks if not check.group):
        if check.name == "row_count":
            count = int(check.source or 0)
            slack = math.floor(limit((check.tolerance or Tolerance()).fail).of(Fraction(count)))
            source |= {"rows": count, "fewest_rows": count - slack, "most_rows": count + slack}
        elif check.name == "null_rate":
            source["nulls"][check.column] = null_counts(check.source)[0]
        elif check.name in ("amount_total", "date_range") and check.source and _HARMLESS.fullmatch(check.source):
            source[check.part or "total"][check.column] = check.source
    return source


def truth_values(answer: Answer) -> list[dict[str, bool]]:
    """Each row's values as true or false, by name. Unlike the values themselves, these can be logged."""
    is_named = [name.isidentifier() and answer.names.count(name) == 1 for name in answer.names]
    names = [name if is_named[place] else f"value {place + 1}" for place, name in enumerate(answer.names)]
    return [dict(zip(names, map(_is_true, row), strict=True)) for row in answer.rows]


def what_is_false(rows: list[dict[str, bool]]) -> str | None:
    if not rows:
        return "the query gave no row"
    if not (failing := [row for row in rows if not all(row.values())]):
        return None
    share = f" in {len(failing):,} of {len(rows):,} rows" if len(rows) > 1 else ""
    names = [f"'{name}'" for name in rows[0] if not all(row[name] for row in failing)]
    return (
        f"the condition{'s' * (len(names) > 1)} {', '.join(names)} {'are' if len(names) > 1 else 'is'} not met{share}"
    )


def _is_true(value: Any) -> bool:
    if not isinstance(value, str):
        return bool(value)
    try:
        return bool(Decimal(value))  # MySQL's numbers arrive as text
    except InvalidOperation:
        return value.strip().lower() not in ("", "false", "f", "no", "n")
