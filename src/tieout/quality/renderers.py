"""Great Expectations' renderer of results, changed where it would mislead: warnings, numbers and unexpected values."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.render import RenderedStringTemplateContent, RenderedTableContent
from great_expectations.render.renderer import ValidationResultsPageRenderer
from great_expectations.render.renderer.content_block import ValidationResultsTableContentBlockRenderer

from tieout.model.wording import amount, counted
from tieout.quality import results
from tieout.report.formatting import literal
from tieout.types.tolerance import SEVERITY, Status
from tieout.types.values import plain

MAX_PLACES = 8  # more come from adding floats, as in 5075.499999999998
STATUS_WORDS: dict[Status, str] = {"pass": "Met", "warn": "Warning", "fail": "Failed", "error": "Could not run"}


def status_of(result: ExpectationValidationResult) -> Status:
    if results.exception_of(result):
        return "error"
    if measures := result.result.get("details", {}).get("measures"):
        worst: Status = max((line["status"] for line in measures), key=SEVERITY.__getitem__)
        return worst
    assert result.expectation_config
    return (
        "pass"
        if result.success
        else "fail"
        if result.expectation_config.severity == FailureSeverity.CRITICAL
        else "warn"
    )


def exact(value: Any) -> str:
    """An observed value written out, with no exponent."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        digits = Decimal(str(value))
        has_noise = len(plain(digits).partition(".")[2]) > MAX_PLACES
        return amount(plain(Decimal(f"{value:.13g}") if has_noise else digits))
    if isinstance(value, dict):
        return "; ".join(f"{name}: {exact(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(literal(item) if isinstance(item, str) else exact(item) for item in value)
    return "NULL" if value is None else str(value)


class ResultsTable(ValidationResultsTableContentBlockRenderer):
    @classmethod
    def _get_content_block_fn(cls, expectation_type: str, expectation_config: Any = None) -> Callable[..., Any]:
        stock = super()._get_content_block_fn(expectation_type, expectation_config)
        assert stock

        def row(result: ExpectationValidationResult, **rest: Any) -> list[list[Any]]:
            status, found = status_of(result), result.result
            # With only the observed value, the stock row has the expectation's sentence and no findings.
            shown = {key: found[key] for key in ("observed_value", "details") if key in found}
            bare = ExpectationValidationResult(result.success, result.expectation_config, shown)
            ((_, sentence, *_),) = stock(result=bare, **rest)
            cell = [*(sentence if isinstance(sentence, list) else [sentence]), *_findings(result, status)]
            return [[_text(STATUS_WORDS[status], "pill", status), cell, _text(_observed(found))]]

        return row


class ResultsPage(ValidationResultsPageRenderer):
    def __init__(self) -> None:
        table = {"module_name": __name__, "class_name": ResultsTable.__name__}
        super().__init__({"class_name": "ValidationResultsColumnSectionRenderer", "table_renderer": table})

    def by_column(self, result: ExpectationSuiteValidationResult) -> Any:
        """Without the overview, which calls a warning a failure. Columns with findings come first."""
        document = self.render(result)
        document.sections = sorted(document.sections[1:], key=lambda section: -self._worst(section, result))
        return document

    @staticmethod
    def _worst(section: Any, result: ExpectationSuiteValidationResult) -> int:
        def section_of(one: Any) -> str:
            return str(one.expectation_config.kwargs.get("column") or "Table-Level Expectations")

        own = (one for one in result.results if section_of(one) == section.section_name)
        return max((SEVERITY[status_of(one)] for one in own), default=0)


def _text(words: str, *classes: str, tag: str = "span") -> RenderedStringTemplateContent:
    return RenderedStringTemplateContent({"template": words, "tag": tag, "styling": {"classes": list(classes)}})


def _value(text: str) -> RenderedStringTemplateContent:
    """As a parameter, which the view sets with no blanks around it."""
    styling = {"default": {"classes": ["value"]}}
    return RenderedStringTemplateContent({"template": "$value", "params": {"value": text}, "styling": styling})


def _observed(found: dict[str, Any]) -> str:
    if found.get("observed_value") is not None or "unexpected_count" not in found:
        return exact(found["observed_value"]) if "observed_value" in found else ""
    if "element_count" not in found:
        return f"{found['unexpected_count']:,} unexpected"
    return f"{found['unexpected_count']:,} unexpected in {counted(found['element_count'], 'row')}"


def _findings(result: ExpectationValidationResult, status: Status) -> list[Any]:
    found = result.result
    if reason := results.exception_of(result):
        return [_text(reason, "tone", status, tag="p")]
    if not (counts := found.get("partial_unexpected_counts")):
        values = dict.fromkeys(map(literal, found.get("partial_unexpected_list") or ()))
        listed = [[_value(value)] for value in values]
        return [RenderedTableContent(listed, header_row=["Unexpected value"])] if listed else []
    rows = [[_value(literal(one["value"])), f"{one['count']:,}"] for one in counts]
    if others := found["unexpected_count"] - sum(one["count"] for one in counts):
        rows.append([_text("not listed", "soft"), f"{others:,}"])
    return [RenderedTableContent(rows, header_row=["Unexpected value", "Rows"])]
