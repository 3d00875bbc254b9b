"""The `reconcile` section of a pipeline."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from tieout.config.fields import Names, Settings, SuiteName, Text
from tieout.types.tolerance import Tolerance, limit

WHOLE = "*"  # stands for the check as a whole, beside named columns
_COUNTS = ("row_count", "null_rate", "duplicates")


def _levels(value: Any) -> Tolerance:
    if isinstance(value, Tolerance):
        return value
    levels = value if isinstance(value, Mapping) else {"fail": value}
    if "fail" not in levels or not levels.keys() <= {"warn", "fail"}:
        raise ValueError("give one limit, or both levels as {warn: 1, fail: 10}")
    tolerance = Tolerance(str(levels.get("warn", levels["fail"])), str(levels["fail"]))
    warn, fail = limit(tolerance.warn), limit(tolerance.fail)
    if warn.unit == fail.unit and warn.amount > fail.amount:
        raise ValueError("'warn' must not be above 'fail'")
    return tolerance


def _by_column(value: Any) -> dict[str, Tolerance]:
    if isinstance(value, Mapping) and not value.keys() & {"warn", "fail"}:
        return {column: _levels(levels) for column, levels in value.items()}
    return {WHOLE: _levels(value)}


ByColumn = Annotated[dict[str, Tolerance], BeforeValidator(_by_column)]


class Tolerances(Settings):
    row_count: ByColumn = Field(default_factory=dict)
    null_rate: ByColumn = Field(default_factory=dict)
    duplicates: ByColumn = Field(default_factory=dict)
    date_range: ByColumn = Field(default_factory=dict)
    amount_total: ByColumn = Field(default_factory=dict)
    rows: ByColumn = Field(default_factory=dict)

    @field_validator("*")
    @classmethod
    def _units_fit_the_check(cls, given: dict[str, Tolerance], info: ValidationInfo) -> dict[str, Tolerance]:
        check = info.field_name
        for column, tolerance in given.items():
            if check in ("row_count", "duplicates") and column != WHOLE:
                raise ValueError("this check has no columns: give one limit, or {warn: 1, fail: 10}")
            if check == "date_range" and tolerance.units - {"time"}:
                raise ValueError("give a time, such as 5m or 1d")
            if check == "amount_total" and "time" in tolerance.units:
                raise ValueError("give an amount or a share, such as 0.50 or 0.1%")
            if check in _COUNTS or (check == "rows" and column == WHOLE):
                limits = map(limit, (tolerance.warn, tolerance.fail))
                if any(one.unit == "time" or (one.unit == "absolute" and one.amount % 1) for one in limits):
                    raise ValueError("give a whole number of rows, or a share such as 0.1%")
        return given


class GroupBy(Settings):
    column: Text | None = None
    day: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.column is None) == (self.day is None):
            raise ValueError("give a column's name, or {day: column}")
        return self


class Reconciliation(Settings):
    ignore: Names = ()
    mask: Names = ()
    rows: bool = True
    group_by: GroupBy | None = None
    tolerance: Tolerances = Field(default_factory=Tolerances)
    samples: int = Field(default=20, ge=0, le=1000)
    suite: SuiteName = "reconciliation"
