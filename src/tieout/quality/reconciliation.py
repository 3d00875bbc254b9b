"""Judging a run's measured checks with a reconciliation suite."""

from dataclasses import replace

import pandas as pd
from great_expectations import ExpectationSuite
from great_expectations.core import ExpectationSuiteValidationResult
from great_expectations.data_context import AbstractDataContext

from tieout.model.check import MEASURED, Check
from tieout.model.record import RunRecord
from tieout.quality import results
from tieout.quality.expectations import BY_CHECK
from tieout.types.tolerance import SEVERITY


def judge_measures(
    context: AbstractDataContext, suite: ExpectationSuite, record: RunRecord
) -> tuple[list[Check], ExpectationSuiteValidationResult]:
    measures = [check for check in record.checks if check.name in MEASURED]
    source = context.data_sources.add_or_update_pandas("measures")
    whole = source.add_dataframe_asset("measures").add_batch_definition_whole_dataframe("run")
    batch = whole.get_batch({"dataframe": pd.DataFrame({"check": pd.Series(measures, dtype=object)})})

    judged: dict[int, Check] = {}
    shown, broken = [], []
    for expectation, result in results.by_expectation(suite, batch.validate(suite).results):
        if reason := results.exception_of(result):
            summary = f"{expectation.expectation_type}: {reason}"
            broken.append(Check("expectation", part=suite.name, status="error", summary=summary))
            shown.append(results.not_run(expectation, reason))
            continue
        if lines := result.result["details"]["measures"]:  # with nothing measured, it must not show as met
            shown.append(result)
        for line in lines:
            index = line["index"]
            if index not in judged or SEVERITY[line["status"]] > SEVERITY[judged[index].status]:
                judged[index] = replace(measures[index], status=line["status"], summary=line["summary"])

    unjudged = {index: check for index, check in enumerate(measures) if index not in judged}
    for index, check in unjudged.items():
        judged[index] = replace(check, status="error", summary=_unjudged(check.name, suite))
    for name in dict.fromkeys(check.name for check in unjudged.values()):
        absent = BY_CHECK[name](description=BY_CHECK[name].requirement)
        shown.append(results.not_run(absent, _unjudged(name, suite)))
    shown.sort(key=lambda result: bool(result.success))
    return [judged[index] for index in sorted(judged)] + broken, results.of_suite(suite, shown)


def _unjudged(name: str, suite: ExpectationSuite) -> str:
    return f"no expectation judges this: add {BY_CHECK[name].expectation_type} to {suite.name}.json"
