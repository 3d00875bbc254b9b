"""The sections of a pipeline that choose rows, or change their values and names on purpose."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tieout.config.fields import Duration, Settings, Text, Texts, Zone, zero_if_off


class TimeColumn(Settings):
    column: Text
    timezone: Zone | None = None  # of a column that carries none; by default the pipeline's

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value


class Window(TimeColumn):
    lookback: Duration = timedelta(0)


class Incremental(TimeColumn):
    lookback: Duration | None = None
    lookback_ids: int = Field(default=1000, ge=0)
    sweep: Annotated[int, BeforeValidator(zero_if_off)] = Field(default=2_000_000, ge=0)  # rows
    remove_deleted: bool = False

    @property
    def overlap(self) -> timedelta:
        """A transaction can commit long after the time that it wrote."""
        return timedelta(hours=1) if self.lookback is None else self.lookback


class Lag(Settings):
    column: Text | None = None
    timezone: Zone | None = None
    cutoff: Duration = timedelta(minutes=5)
    recheck: Duration = timedelta(seconds=10)


class ValueRule(Settings):
    """Applied in the order of these fields."""

    to_null: Texts = ()
    replace: dict[str, str] = Field(default_factory=dict)
    remove_nul: bool = False
    trim: bool = False
    cut: int | None = Field(default=None, gt=0)
    round: int | None = Field(default=None, ge=0, le=1000)
    if_null: str | None = None


class Transform(Settings):
    sql: Text | None = None
    python: Text | None = None

    @field_validator("python")
    @classmethod
    def _names_a_function(cls, given: str) -> str:
        path, _, function = given.rpartition(":")
        if not path.endswith(".py") or not function.isidentifier():
            raise ValueError("name a file of the project and a function, as transforms/orders.py:tidy")
        return given

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.sql is None) == (self.python is None):
            raise ValueError("give either 'sql' or 'python'")
        return self


class Batch(Settings):
    tables: int = Field(gt=0)
    every: Duration


class Limits(Settings):
    rows_per_second: int | None = Field(default=None, gt=0)
    tables_at_once: int = Field(default=4, gt=0)
    batch: Batch | None = None
    never_shrink: bool = False


class Naming(Settings):
    """Turns the source's names of tables and columns into the target's."""

    replace: dict[Text, str] = Field(default_factory=dict)
    case: Literal["keep", "lower", "upper", "snake"] = "keep"

    @field_validator("replace")
    @classmethod
    def _are_patterns(cls, rules: dict[str, str]) -> dict[str, str]:
        for pattern, replacement in rules.items():
            try:
                re.sub(pattern, replacement, "")
            except re.error as error:
                raise ValueError(f"'{pattern}' is not a regular expression with its replacement: {error}") from None
        return rules

    def applied(self, name: str) -> str:
        for pattern, replacement in self.replace.items():
            name = re.sub(pattern, replacement, name)
        if self.case == "snake":
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W+", "_", name)
        return name if self.case == "keep" else name.upper() if self.case == "upper" else name.lower()
