"""The reconciliation expectations: one type for each measured check, all judged by `model.check.judge`.

Their batch is a frame of measured checks, not of rows: Great Expectations would sum in floats.
"""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider
from great_expectations.render import LegacyDiagnosticRendererType, RenderedTableContent
from great_expectations.render.renderer.renderer import renderer

from tieout.errors import suggestion
from tieout.model import wording
from tieout.model.check import Check, judge, null_counts
from tieout.types.tolerance import SEVERITY, Status
from tieout.types.values import number, seconds

MEASURES = "table.tieout_measures"


class Measures(TableMetricProvider):
    metric_name = MEASURES

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, execution_engine: PandasExecutionEngine, metric_domain_kwargs: Any, **unused: Any) -> list[Check]:
        return list(execution_engine.get_domain_records(metric_domain_kwargs)["check"])


class ReconciliationExpectation(BatchExpectation):
    """Judges every measure of its kind, or with `column` those of one column."""

    column: str | None = None
    exact: bool = False

    check_name: ClassVar[str]
    requirement: ClassVar[str]
    metric_dependencies: ClassVar[tuple[str, ...]] = (MEASURES,)
    success_keys: ClassVar[tuple[str, ...]] = ("column", "exact")

    def default_description(self) -> str:
        scope = f", for {self.column}" if self.column else ""
        return f"{self.requirement}{scope}{', with no tolerance' if self.exact else ''}"

    def _validate(self, metrics: Any, runtime_configuration: Any = None, execution_engine: Any = None) -> Any:
        measures = {index: check for index, check in enumerate(metrics[MEASURES]) if check.name == self.check_name}
        judged = {index: self._judged(check) for index, check in measures.items() if self._covers(check)}
        if self.column and not judged:
            hint = suggestion(self.column, {check.column: None for check in measures.values() if check.column})
            raise ValueError(f"nothing was measured for the column '{self.column}'.{hint}")
        lines = [
            {"index": index, "status": check.status, "summary": check.summary, "finding": wording.finding(check)}
            for index, check in judged.items()
        ]
        success = all(check.status in ("pass", "warn") for check in judged.values())
        return {"success": success, "result": {"observed_value": _observed(lines), "details": {"measures": lines}}}

    def _covers(self, check: Check) -> bool:
        return not self.column or self.column.casefold() == (check.column or "").casefold()

    def _judged(self, check: Check) -> Check:
        """Judge by the tolerance. A suite's options and severity can make the status worse, never better."""
        judged = judge(check)
        if not (violation := self._suite_violation(judged)):
            return judged
        added: Status = "fail" if self.severity == FailureSeverity.CRITICAL else "warn"
        summary = "; ".join(filter(None, (check.summary, violation)))
        return replace(judged, status=max(judged.status, added, key=SEVERITY.__getitem__), summary=summary)

    def _suite_violation(self, judged: Check) -> str:
        stricter = self.exact and judge(judged, exact=True).status != judged.status
        return "the suite tolerates no difference" if stricter else ""

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_TABLE)
    def _diagnostic_unexpected_table_renderer(cls, result: Any = None, **unused: Any) -> Any:  # type: ignore[override]
        lines = result.result.get("details", {}).get("measures", [])
        worst_first = sorted(lines, key=lambda line: -SEVERITY[line["status"]])
        table = [[line["status"], line["finding"]] for line in worst_first]
        return [RenderedTableContent(table=table, header_row=None)] if len(lines) > 1 else None


class FigureExpectation(ReconciliationExpectation):
    """Also checks the target's figure for the whole table against `min_value` and `max_value`."""

    min_value: str | None = None
    max_value: str | None = None

    success_keys: ClassVar[tuple[str, ...]] = ("column", "exact", "min_value", "max_value")
    bound_example: ClassVar[str] = "a number"

    @pydantic.validator("min_value", "max_value")
    def _can_be_read(cls, text: str | None, values: dict[str, Any]) -> str | None:
        if text is None:
            return None
        if (bound := cls.bound(text)) is None:
            raise ValueError(f"'{text}' is not {cls.bound_example}")
        if (lowest := cls.bound(values.get("min_value"))) is not None and lowest > bound:
            raise ValueError("it is below min_value")
        return text

    @classmethod
    def bound(cls, text: str | None) -> Decimal | Fraction | None:
        return number(text)

    def figure(self, text: str | None) -> Decimal | Fraction | None:
        return self.bound(text)

    def default_description(self) -> str:
        limits = {"at least": self.min_value, "at most": self.max_value}
        return "".join(
            (super().default_description(), *(f", {words} {text}" for words, text in limits.items() if text))
        )

    def _suite_violation(self, judged: Check) -> str:
        lowest, highest, figure = self.bound(self.min_value), self.bound(self.max_value), self.figure(judged.target)
        if not judged.group and (lowest, highest) != (None, None):
            if figure is None:
                return "there is no figure to hold within the suite's bounds"
            if lowest is not None and figure < lowest:
                return f"below the suite's minimum of {self.min_value}"
            if highest is not None and figure > highest:
                return f"above the suite's maximum of {self.max_value}"
        return super()._suite_violation(judged)


class ExpectSchemaToMatchSource(ReconciliationExpectation):
    check_name: ClassVar[str] = "schema"
    requirement: ClassVar[str] = "The target has the source's columns"


class ExpectValuesToBeStorable(ReconciliationExpectation):
    check_name: ClassVar[str] = "storable"
    requirement: ClassVar[str] = "The target can store every value"


class ExpectRowCountToMatchSource(FigureExpectation):
    check_name: ClassVar[str] = "row_count"
    requirement: ClassVar[str] = "The row count matches the source"


class ExpectNullRatesToMatchSource(FigureExpectation):
    check_name: ClassVar[str] = "null_rate"
    requirement: ClassVar[str] = "Null rates match the source"
    bound_example: ClassVar[str] = "a share such as 0.05 or 5%"

    @classmethod
    def bound(cls, text: str | None) -> Fraction | None:
        if text is None or (value := number(text.removesuffix("%"))) is None:
            return None
        share = Fraction(value) / (100 if text.endswith("%") else 1)
        return share if 0 <= share <= 1 else None

    def figure(self, text: str | None) -> Fraction:
        nulls, rows = null_counts(text)
        return Fraction(nulls, rows or 1)


class ExpectDuplicatesToMatchSource(FigureExpectation):
    check_name: ClassVar[str] = "duplicates"
    requirement: ClassVar[str] = "Duplicate keys match the source"


class ExpectDateRangesToMatchSource(FigureExpectation):
    check_name: ClassVar[str] = "date_range"
    requirement: ClassVar[str] = "Date ranges match the source"
    bound_example: ClassVar[str] = "a moment such as 2024-05-01 or 2024-05-01 08:00:00"

    @classmethod
    def bound(cls, text: str | None) -> Decimal | None:
        return seconds(text and text.replace("T", " "))


class ExpectAmountTotalsToMatchSource(FigureExpectation):
    check_name: ClassVar[str] = "amount_total"
    requirement: ClassVar[str] = "Amount totals match the source"


class ExpectRowsToMatchSource(ReconciliationExpectation):
    check_name: ClassVar[str] = "rows"
    requirement: ClassVar[str] = "Every value of every row matches the source"


BY_CHECK: dict[str, type[ReconciliationExpectation]] = {
    kind.check_name: kind
    for kind in (*ReconciliationExpectation.__subclasses__(), *FigureExpectation.__subclasses__())
    if kind is not FigureExpectation
}


def _observed(lines: list[dict[str, Any]]) -> str:
    if len(lines) <= 1:
        return str(lines[0]["finding"]) if lines else "nothing of this kind was measured"
    statuses = [line["status"] for line in lines]
    return ", ".join(f"{statuses.count(status):,} {status}" for status in reversed(SEVERITY) if status in statuses)
