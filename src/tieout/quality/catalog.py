"""The expectation classes that a suite can name: Great Expectations' own that run on SQL, and a project's."""

import sys
import traceback
from hashlib import sha256
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from great_expectations.exceptions import MetricProviderError
from great_expectations.execution_engine import SqlAlchemyExecutionEngine
from great_expectations.expectations import registry
from great_expectations.expectations.expectation import Expectation

from tieout.errors import ConfigError, suggestion

_PANDAS_ONLY = "Great Expectations runs it only in pandas or Spark, and suites run in SQL."
_UNORDERED = "a table's rows have no order. Use unexpected_rows_expectation, with LAG(…) OVER (ORDER BY …)."
_NOT_JSON = f"{_PANDAS_ONLY} Use a JSON column, or unexpected_rows_expectation with your database's JSON functions."
_REFUSED = {
    "expect_column_values_to_be_increasing": _UNORDERED,
    "expect_column_values_to_be_decreasing": _UNORDERED,
    "expect_column_values_to_match_strftime_format": f"{_PANDAS_ONLY} Use expect_column_values_to_match_regex.",
    "expect_column_values_to_be_dateutil_parseable": f"{_PANDAS_ONLY} Use expect_column_values_to_match_regex.",
    "expect_column_values_to_be_json_parseable": _NOT_JSON,
    "expect_column_values_to_match_json_schema": _NOT_JSON,
    "expect_query_results_to_match_comparison": "it reads only 200 rows of each side. Use 'mode: verify'.",
    "expect_table_row_count_to_equal_other_table": "a suite is given one table. Use a SQL check.",
}


def expectation_class(name: str, folders: list[Path], where: str) -> type[Expectation]:
    """The Python files in `folders` are imported only for a name that is not built in."""
    if name in _REFUSED:
        raise ConfigError(f"{where} ({name}): {_REFUSED[name]}")
    if name not in registry.list_registered_expectation_implementations() or is_custom(name):
        for path in sorted(path for folder in folders for path in folder.glob("[!_.]*.py")):
            _import(path)
    if name not in (known := registry.list_registered_expectation_implementations()):
        hint = suggestion(name, set(known) - set(_REFUSED)) or f" A class of your own goes in a file in {folders[0]}."
        raise ConfigError(f"{where}: unknown type '{name}'.{hint}")
    kind = registry.get_expectation_impl(name)
    if is_custom(name) and (metric := getattr(kind, "map_metric", None)) and not _runs_in_sql(metric):
        raise ConfigError(f"{where} ({name}): suites run in SQL. Give its metric a SqlAlchemyExecutionEngine form.")
    return kind


def is_custom(name: str) -> bool:
    return registry.get_expectation_impl(name).__module__.partition(".")[0] not in ("great_expectations", "tieout")


def _import(path: Path) -> None:
    """Defining a class registers it. A file is imported again only when it has changed."""
    name = f"tieout_expectations_{sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]}"
    if name in sys.modules:
        return
    spec = spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    try:
        # Compiled here, because the loader would write bytecode into the project.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        # Its own text may hold a secret.
        raise ConfigError(f"{path}:{line}: importing it raised {type(error).__name__}. Run it to see why.") from None


def _runs_in_sql(metric: str) -> bool:
    engine = SqlAlchemyExecutionEngine(connection_string="sqlite://")
    try:
        registry.get_metric_provider(f"{metric}.condition", engine)
    except MetricProviderError:
        return False
    finally:
        engine.close()
    return True
