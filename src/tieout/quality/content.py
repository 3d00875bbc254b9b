"""Running a content suite against a table, and keeping only what is safe to store."""

from collections.abc import Collection
from typing import Any

from great_expectations import ExpectationSuite
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.data_context import AbstractDataContext
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.metadata_types import FailureSeverity
from sqlalchemy import URL, Engine, event, make_url

from tieout.config.address import Address
from tieout.model.check import Check
from tieout.model.selection import SqlTable
from tieout.model.wording import counted
from tieout.quality import results
from tieout.types.tolerance import Status

SAMPLES = 20
EXAMPLES = 5
MAX_TEXT = 300
# Each with its type, because MySQL gives counts as decimals.
_COUNTS = {
    "element_count": int,
    "unexpected_count": int,
    "unexpected_percent": float,
    "missing_count": int,
    "missing_percent": float,
}
_VALUES = ("observed_value", "partial_unexpected_list")
_SOURCE = "staged"
_ROWS = "tieout_rows_to_check"


def validate_table(
    context: AbstractDataContext, suite: ExpectationSuite, table: SqlTable, mask: Collection[str]
) -> tuple[list[Check], ExpectationSuiteValidationResult]:
    if not suite.expectations:
        empty = Check("expectation", part=suite.name, status="error", summary="the suite has no expectations")
        return [empty], results.of_suite(suite, [])
    url = make_url(table.url)
    try:
        found = _run(context, suite, url, table.query)
    except Exception as error:  # a driver's own, or one of several wrappers of it
        found = [results.not_run(expectation, str(error)) for expectation in suite.expectations]
    masked = {name.casefold() for name in mask}
    safe = [(one, _sanitised(one, result, url, masked)) for one, result in results.by_expectation(suite, found)]
    return [_check(suite.name, *pair) for pair in safe], results.of_suite(suite, [result for _, result in safe])


def _run(context: AbstractDataContext, suite: ExpectationSuite, url: URL, query: str) -> list[Any]:
    sources = context.data_sources
    # Rendered again so that '$' is percent-encoded: Great Expectations would take it for a variable.
    source = sources.add_sql(_SOURCE, connection_string=url.render_as_string(hide_password=False))
    try:
        _inject_query(source.get_execution_engine().engine, query)
        asset = source.add_query_asset(_SOURCE, query=f"SELECT * FROM {_ROWS}")
        batch = asset.add_batch_definition_whole_table("run").get_batch()
        return list(batch.validate(suite, result_format="BASIC").results)
    finally:
        # An open connection would hold up publishing, which needs the table to itself.
        source.get_execution_engine().close()
        source.get_engine().dispose()
        sources.delete(_SOURCE)


def _inject_query(engine: Engine, query: str) -> None:
    """Insert the query just before the driver runs it. Any earlier, ':x' and '%' in its literals get rewritten.

    Its filter would then select other rows, or none, and on no rows most expectations pass.
    """
    text = query.replace("%", "%%") if engine.dialect.paramstyle in ("format", "pyformat") else query

    def replace(connection: Any, cursor: Any, statement: str, parameters: Any, *rest: Any) -> tuple[str, Any]:
        return statement.replace(_ROWS, f"({text}\n) AS {_SOURCE}"), parameters

    event.listen(engine, "before_cursor_execute", replace, retval=True)


def _columns(expectation: Expectation) -> list[str]:
    named = [getattr(expectation, key, None) for key in ("column", "column_A", "column_B")]
    return [str(name) for name in (*named, *(getattr(expectation, "column_list", None) or ())) if name]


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
    if not masked & {name.casefold().strip('"`[]') for name in _columns(expectation)}:
        kept |= {key: _capped(result.result[key]) for key in _VALUES if key in result.result}
    return ExpectationValidationResult(bool(result.success), expectation.configuration, kept)


def _capped(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _capped(item) for key, item in list(value.items())[:SAMPLES]}
    if isinstance(value, list | tuple | set):
        return [_capped(item) for item in list(value)[:SAMPLES]]
    if value is None or isinstance(value, bool | int | float):
        return value
    text = str(value)
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}…"


def _check(suite: str, expectation: Expectation, result: ExpectationValidationResult) -> Check:
    column = getattr(expectation, "column", None)
    words = expectation.description or expectation.expectation_type.replace("_", " ")
    if reason := results.exception_of(result):
        return Check("expectation", column, "error", part=suite, summary=f"{words}: could not run", example=reason)
    if result.success:
        return Check("expectation", column, "pass", part=suite, summary=words)
    status: Status = "fail" if expectation.severity == FailureSeverity.CRITICAL else "warn"
    found = result.result
    unexpected = found.get("unexpected_count") or 0
    verdict = f"not met by {counted(unexpected, 'row')}" if unexpected else "not met"
    if unexpected and (rows := found.get("element_count")):
        verdict = f"not met by {unexpected:,} of {counted(rows, 'row')}"
    example = None
    if values := found.get("partial_unexpected_list"):
        distinct = dict.fromkeys("NULL" if value is None else str(value) for value in values)
        example = ", ".join(list(distinct)[:EXAMPLES])
    elif "observed_value" in found:
        example = f"observed {_capped(str(found['observed_value']))}"
    summary = f"{words}: {verdict}"
    return Check("expectation", column, status, part=suite, faults=unexpected, summary=summary, example=example)
