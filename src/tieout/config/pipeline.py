"""A pipeline: one table, its way from source to target, and its checks."""

from datetime import date, timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tieout.config.fields import Duration, FileName, Names, Settings, Text, Zone, listed
from tieout.config.files import FileReading, FileWriting
from tieout.config.http import HttpRequest
from tieout.config.reconciliation import Reconciliation
from tieout.config.rows import Incremental, Lag, Limits, Transform, ValueRule, Window
from tieout.model.record import RECONCILE, Mode
from tieout.model.staging import Guard

DEFAULT_CHECK = "staged_row_count"
ONCE = "@once"


class SourceSettings(Settings):
    connection: Text = Field(repr=False)
    table: Text | None = None
    query: Text | None = None
    where: Text | None = None
    columns: Names = ()
    rename: dict[Text, Text] = Field(default_factory=dict)
    file: FileReading | None = None
    http: HttpRequest | None = None

    @model_validator(mode="after")
    def _table_or_query(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either 'table' or 'query'")
        return self

    @property
    def options(self) -> dict[str, Any]:
        section = self.file or self.http
        return section.model_dump(mode="json") if section else {}


class TargetSettings(Settings):
    connection: Text = Field(repr=False)
    table: Text
    where: Text | None = None
    staging_schema: Text | None = None
    add_columns: bool = False
    types: dict[Text, Text] = Field(default_factory=dict)
    partition: Text | None = None
    file: FileWriting | None = None

    @property
    def options(self) -> dict[str, Any]:
        partition = {"partition": self.partition} if self.partition else {}
        return partition | (self.file.model_dump(mode="json") if self.file else {})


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
    window: Window | None = None
    incremental: Incremental | None = None
    lag: Lag | None = None
    values: dict[Text, ValueRule] = Field(default_factory=dict)
    transform: Transform | None = None
    limits: Limits = Field(default_factory=Limits)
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

    @model_validator(mode="before")
    @classmethod
    def _increments_merge(cls, given: Any) -> Any:
        return {"mode": "merge"} | given if isinstance(given, dict) and given.get("incremental") else given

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
        if self.incremental and (self.mode != "merge" or self.window):
            raise ValueError("'incremental' merges what is new. Remove 'mode' and 'window'")
        if self.lag and self.mode != "verify":
            raise ValueError("'lag' is for 'mode: verify'. A transfer reads one snapshot, and has no lag")
        if self.catchup and not self.start_date:
            raise ValueError("'catchup' needs a 'start_date'")
        return self

    @property
    def sql_checks(self) -> list[SqlCheck]:
        """The named checks, and the default one. Naming the default one only changes whether it blocks."""
        default = () if self.lag else (SqlCheck(name=DEFAULT_CHECK),)  # a live target has no count to hold it to
        return list({check.name: check for check in (*default, *self.checks)}.values())

    @property
    def required_steps(self) -> list[str]:
        suites = [suite_step(name) for name in self.expectations]
        return [RECONCILE, *suites, *(check.step for check in self.sql_checks)]


def suite_step(name: str) -> str:
    return f"expect_{name}"
