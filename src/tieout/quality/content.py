"""Running a content suite against a table, and keeping only what is safe to store."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from great_expectations import ExpectationSuite
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.data_context import AbstractDataContext
from great_expectations.expectations import UnexpectedRowsExpectation
from great_expectations.expectations.expectation import ColumnMapExpectation, Expectation
from great_expectations.validator.metric_configuration import MetricConfiguration
from sqlalchemy import event
from sqlalchemy.engine import URL, Engine, make_url

from tieout.config.address import Address
from tieout.model.check import Check
from tieout.model.selection import SqlTable, with_query_in_front
from tieout.model.wording import counted
from tieout.quality import results
from tieout.quality.catalog import is_custom
from tieout.quality.column_types import TYPE_EXPECTATIONS, judge_type
from tieout.quality.renderers import exact, status_of
from tieout.report.formatting import literal

SAMPLES = 20
EXAMPLES = 5
MAX_TEXT = 300
MAX_COUNTED = 100_000  # unexpected rows, read to count their values
# Each with its type, because MySQL gives counts as decimals.
_COUNTS = {
    "element_count": int,
    "unexpected_count": int,
    "unexpected_percent": float,
    "missing_count": int,
    "missing_percent": float,
}
_VALUES = ("observed_value", "partial_unexpected_list", "partial_unexpected_counts")
_SOURCE = "staged"
_ROWS = "tieout_rows_to_check"


def validate_table(
    context: AbstractDataContext, suite: ExpectationSuite, table: SqlTable, mask: Collection[str]
) -> tuple[list[Check], ExpectationSuiteValidationResult]:
    if not suite.expectations:
        empty = Check("expectation", part=suite.name, status="error", summary="the suite has no expectations")
        return [empty], results.of_suite(suite, [])
    url = make_url(table.url)
    masked = {name.casefold() for name in mask}
    exactly = replace(table, query=table.exact_query or table.query)
    by_table: dict[SqlTable, ExpectationSuite] = defaultdict(lambda: ExpectationSuite(suite.name))
    for one in suite.expectations:
        if one.expectation_type not in TYPE_EXPECTATIONS:
            # A user's own SQL keeps the table's collations, which its joins need to use an index.
            by_table[table if isinstance(one, UnexpectedRowsExpectation) else exactly].expectations.append(one)
    found = []
    for rows, in_sql in by_table.items():
        try:
            found += _run(context, in_sql, url, rows, masked)
        except Exception as error:  # a driver's own, or one of several wrappers of it
            found += [results.not_run(expectation, str(error)) for expectation in in_sql.expectations]
    found += [judge_type(one, table.columns) for one in suite.expectations if one.expectation_type in TYPE_EXPECTATIONS]
    safe = [(one, _sanitised(one, result, url, masked)) for one, result in results.by_expectation(suite, found)]
    return [_check(suite.name, *pair) for pair in safe], results.of_suite(suite, [result for _, result in safe])


def _run(
    context: AbstractDataContext, suite: ExpectationSuite, url: URL, table: SqlTable, masked: set[str]
) -> list[Any]:
    sources = context.data_sources
    # Great Expectations would take '$' for a variable, and SQLAlchemy 1.4 does not percent-encode it by itself.
    source = sources.add_sql(_SOURCE, connection_string=url.render_as_string(hide_password=False).replace("$", "%24"))
    try:
        _inject_query(source.get_execution_engine().engine, table)
        set_up_each_statement(source.get_execution_engine().engine, table.setup)
        asset = source.add_query_asset(_SOURCE, query=f"SELECT * FROM {_ROWS}")
        batch = asset.add_batch_definition_whole_table("run").get_batch()
        found = list(batch.validate(suite, result_format="BASIC").results)
        for expectation, result in results.by_expectation(suite, found):
            if isinstance(expectation, ColumnMapExpectation) and not _is_masked(expectation, masked):
                _count_values(context, batch, expectation, result.result)
        return found
    finally:
        # An open connection would hold up publishing, which needs the table to itself.
        source.get_execution_engine().close()
        source.get_engine().dispose()
        sources.delete(_SOURCE)


def _count_values(context: AbstractDataContext, batch: Any, expectation: Any, found: dict[str, Any]) -> None:
    """Add the commonest unexpected values. They are counted here, as a server's GROUP BY may ignore blanks and case."""
    if not (values := found.get("partial_unexpected_list")):
        return
    if found["unexpected_count"] > len(values):
        with suppress(Exception):  # the verdict stands, and the page says how many rows it does not list
            values = _unexpected_values(context.get_validator(batch_request=batch.batch_request), expectation)
    counts = Counter(str(value) if isinstance(value, list | dict) else value for value in values).most_common(SAMPLES)
    found["partial_unexpected_counts"] = [{"value": value, "count": count} for value, count in counts]


def _unexpected_values(validator: Any, expectation: Any) -> list[Any]:
    engine = validator.execution_engine
    needed = expectation.get_validation_dependencies(engine, {"result_format": "BASIC"})
    count = needed.get_metric_configuration(f"{expectation.map_metric}.unexpected_count")
    columns = validator.get_metric(MetricConfiguration("table.columns", {}))
    name = next(
        one
        for one in sorted(columns, key=lambda one: one != expectation.column)
        if one.lower() == expectation.column.lower()
    )
    metric = MetricConfiguration(
        f"{expectation.map_metric}.condition", count.metric_domain_kwargs, count.metric_value_kwargs
    )
    condition, domain, _ = validator.get_metric(metric)
    query: sa.Select[Any] = sa.select(sa.column(name)).where(condition).limit(MAX_COUNTED)
    if not query.get_final_froms():  # a condition on a window function brings its own
        rows = engine.get_domain_records(domain)
        query = query.select_from(rows.subquery() if isinstance(rows, sa.Select) else rows)
    return [value for (value,) in engine.execute_query(query).fetchall()]


def set_up_each_statement(engine: Engine, setup: Sequence[str]) -> None:
    def set_up(connection: Any, cursor: Any, *rest: Any) -> None:
        if hasattr(cursor.connection, "prepare_threshold"):
            cursor.connection.prepare_threshold = None  # behind a pooler, it would be prepared on another connection
        for statement in setup:
            cursor.execute(statement)

    event.listen(engine, "before_cursor_execute", set_up)


def _inject_query(engine: Engine, table: SqlTable) -> None:
    """Insert the query just before the driver runs it. Any earlier, ':x' and '%' in its literals get rewritten.

    Its filter would then select other rows, or none, and on no rows most expectations pass.
    """
    query = table.query
    text = query.replace("%", "%%") if engine.dialect.paramstyle in ("format", "pyformat") else query

    def inject(connection: Any, cursor: Any, statement: str, parameters: Any, *rest: Any) -> tuple[str, Any]:
        aliased = statement.replace(_ROWS, f"{_ROWS} AS {_SOURCE}")
        shallow = with_query_in_front(aliased, _ROWS, text) if table.is_shallow and _ROWS in statement else None
        return shallow or statement.replace(_ROWS, f"({text}\n) AS {_SOURCE}"), parameters

    event.listen(engine, "before_cursor_execute", inject, retval=True)


def _is_masked(expectation: Expectation, masked: set[str]) -> bool:
    """A project's own class may report any column's values."""
    if masked and is_custom(expectation.expectation_type):
        return True
    named = [getattr(expectation, key, None) for key in ("column", "column_A", "column_B")]
    named += getattr(expectation, "column_list", None) or ()
    return any(str(name).casefold().strip('"`[]') in masked for name in named if name)


def _sanitised(expectation: Expectation, result: Any, url: URL, masked: set[str]) -> ExpectationValidationResult:
    """Copy only the known fields of a result, because a suite can ask for whole rows."""
    if reason := results.exception_of(result):
        # A server's words can quote a value of any column.
        own_words = reason.startswith("Error: The column") or not masked
        reason = reason if own_words else "the reason is withheld, because it may quote a masked value"
        password = url.password or str(url.query.get("password", ""))
        one_line = Address("", "", password=password).scrub(reason.partition("[SQL:")[0])
        return results.not_run(expectation, _capped(one_line))
    kept = {key: kind(result.result[key]) for key, kind in _COUNTS.items() if result.result.get(key) is not None}
    if not _is_masked(expectation, masked):
        kept |= {key: _capped(result.result[key]) for key in _VALUES if key in result.result}
    return ExpectationValidationResult(bool(result.success), expectation.configuration, kept)


def _capped(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _capped(item) for key, item in list(value.items())[:SAMPLES]}
    if isinstance(value, list | tuple | set):
        return [_capped(item) for item in list(value)[:SAMPLES]]
    if value is None or isinstance(value, bool | int | float):
        return value
    text = format(value, "f") if isinstance(value, Decimal) else str(value)
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}…"


def _as_a_rule(name: str) -> str:
    """'values must not be null' for expect_column_values_to_not_be_null."""
    return name.removeprefix("expect_").removeprefix("column_").replace("_to_", " must ", 1).replace("_", " ")


def _check(suite: str, expectation: Expectation, result: ExpectationValidationResult) -> Check:
    column = getattr(expectation, "column", None)
    words = expectation.description or _as_a_rule(expectation.expectation_type)
    if reason := results.exception_of(result):
        return Check("expectation", column, "error", part=suite, summary=f"{words}: could not run", example=reason)
    if result.success:
        return Check("expectation", column, "pass", part=suite, summary=words)
    status, found = status_of(result), result.result
    unexpected = found.get("unexpected_count") or 0
    verdict = f"not met by {counted(unexpected, 'value')}" if unexpected else "not met"
    if unexpected and (rows := found.get("element_count")):
        verdict = f"not met by {unexpected:,} of {counted(rows, 'row')}"
    example = None
    if counts := found.get("partial_unexpected_counts"):
        example = ", ".join(
            literal(one["value"]) + (f" ({one['count']:,} rows)" if one["count"] > 1 else "")
            for one in counts[:EXAMPLES]
        )
    elif values := found.get("partial_unexpected_list"):
        example = ", ".join(list(dict.fromkeys(map(literal, values)))[:EXAMPLES])
    elif "observed_value" in found:
        example = f"observed {_capped(exact(found['observed_value']))}"
    summary = f"{words}: {verdict}"
    return Check("expectation", column, status, part=suite, faults=unexpected, summary=summary, example=example)
