"""Building and reading Great Expectations' validation results."""

from typing import Any

from great_expectations import ExpectationSuite
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.expectations.expectation import Expectation
from great_expectations.validator.validation_statistics import calc_validation_statistics


def by_expectation(suite: ExpectationSuite, results: list[Any]) -> list[tuple[Expectation, Any]]:
    """Pair each expectation with its result, in the file's order. One with no result counts as not run."""
    found = {result.expectation_config.id: result for result in results}
    return [(one, found.get(one.id) or not_run(one, "it gave no result")) for one in suite.expectations]


def exception_of(result: ExpectationValidationResult) -> str | None:
    """Why an expectation could not run. It is kept for the whole expectation, or else for each of its metrics."""
    info: Any = result.exception_info
    for fault in [info] if "raised_exception" in info else info.values():
        if fault["raised_exception"]:
            return str(fault["exception_message"]) or "it raised an error"
    return None


def not_run(expectation: Expectation, reason: str) -> ExpectationValidationResult:
    """The result of an expectation that did not run. No traceback is kept: it holds paths, statements and values."""
    fault = {"raised_exception": True, "exception_message": reason, "exception_traceback": ""}
    return ExpectationValidationResult(False, expectation.configuration, exception_info=fault)


def of_suite(suite: ExpectationSuite, results: list[ExpectationValidationResult]) -> ExpectationSuiteValidationResult:
    statistics = calc_validation_statistics(results)._asdict()
    success = statistics.pop("success") and bool(results)
    return ExpectationSuiteValidationResult(success, results, suite.name, statistics=statistics)
