"""A pipeline: one table, its way from source to target, and its checks."""

from datetime import date, timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tieout.config.fields import Duration, FileName, Names, Settings, Text, Zone, listed
from tieout.config.reconciliation import Reconciliation
from tieout.model.record import RECONCILE, Mode
from tieout.model.selection import Selection
from tieout.model.staging import Guard
from tieout.model.window import Period, Window

DEFAULT_CHECK = "staged_row_count"
ONCE = "@once"


class SourceSettings(Settings):
    connection: Text = Field(repr=False)
    table: Text | None = None
    query: Text | None = None
    where: Text | None = None
    columns: Names = ()
    rename: dict[Text, Text] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _table_or_query(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either 'table' or 'query'")
        return self

    def selection(self, window: Window | None) -> Selection:
        return Selection(self.table, self.query, self.where, self.columns, self.rename, window)


class TargetSettings(Settings):
    connection: Text = Field(repr=False)
    table: Text
    where: Text | None = None
    staging_schema: Text | None = None


class WindowSettings(Settings):
    column: Text
    lookback: Duration = timedelta(0)
    timezone: Zone | None = None


class SqlCheck(Settings):
    name: FileName
    blocking: bool = True

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: Any) -> Any:
        return {"name": value.removesuffix(".sql")} if isinstance(value, str) else value

    @property
    def step(self) -> str:
        return f"check_{self.name}"


class Pipeline(Settings):
    name: FileName
    description: str | None = None
    source: SourceSettings
    target: TargetSettings
    mode: Mode = "replace"
    key: Names | None = None
    window: WindowSettings | None = None
    allow: Annotated[tuple[Guard, ...], BeforeValidator(listed)] = ()
    reconcile: Reconciliation = Field(default_factory=Reconciliation)
    expectations: Annotated[tuple[FileName, ...], BeforeValidator(listed)] = ()
    checks: Annotated[tuple[SqlCheck, ...], BeforeValidator(listed)] = ()
    schedule: Text | None = None
    timezone: Zone = "UTC"
    start_date: date | None = None
    catchup: bool = False
    retries: int = Field(default=2, ge=0)
    retry_delay: Duration = timedelta(minutes=5)
    timeout: Duration | None = None
    pool: Text | None = None
    owner: Text | None = None
    tags: Names = ()

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str | None) -> str | None:
        if schedule in (None, ONCE):
            return schedule
        from croniter import croniter

        if not croniter.is_valid(schedule):
            raise ValueError(f"'{schedule}' is not a cron line such as \"0 1 * * *\", nor @daily, @hourly or @once")
        return schedule

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.target.where and self.mode != "verify":
            raise ValueError("target.where is for 'mode: verify'. To replace part of a table, use 'window'")
        if self.catchup and not self.start_date:
            raise ValueError("'catchup' needs a 'start_date'")
        return self

    @property
    def sql_checks(self) -> list[SqlCheck]:
        """The named checks, and the default one. Naming the default one only changes whether it blocks."""
        return list({check.name: check for check in (SqlCheck(name=DEFAULT_CHECK), *self.checks)}.values())

    @property
    def required_steps(self) -> list[str]:
        suites = [suite_step(name) for name in self.expectations]
        return [RECONCILE, *suites, *(check.step for check in self.sql_checks)]

    def window_over(self, period: Period) -> Window | None:
        if not self.window:
            return None
        widened = Period(period.start - self.window.lookback, period.end, period.zone)
        return Window(self.window.column, widened, self.window.timezone or self.timezone)


def suite_step(name: str) -> str:
    return f"expect_{name}"
