"""A pipeline: a table, its way from source to target, its schedule and its checks."""

import re
from datetime import date, timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from tieout.config.address import without_secrets
from tieout.config.ends import SourceSettings, TargetSettings
from tieout.config.fields import Duration, FileName, Names, Settings, SuiteName, Text, Zone, listed
from tieout.config.reconciliation import Reconciliation
from tieout.config.rows import Incremental, Lag, Limits, Naming, Transform, ValueRule, Window
from tieout.errors import ConfigError

ONCE = "@once"
Mode: TypeAlias = Literal["replace", "merge", "verify"]
Guard: TypeAlias = Literal["shrink", "cascade", "row_security", "hidden_columns", "masked_columns"]
# Airflow stores these, and one that its database refuses would stop every DAG of the folder.
Label = Annotated[str, StringConstraints(min_length=1, max_length=100, pattern=r"^[^\x00]*$")]

RECONCILE = "reconcile"
DEFAULT_CHECK = "staged_row_count"
EACH_TABLE = "*"


class Scheduled(Settings):
    """When and how Airflow runs a pipeline."""

    name: FileName
    description: str | None = None
    schedule: Text | None = None
    timezone: Zone = "UTC"
    start_date: date | None = None
    catchup: bool = False
    retries: int = Field(default=2, ge=0, le=1000)
    retry_delay: Duration = timedelta(minutes=5)
    timeout: Duration | None = None
    pool: Label | None = None
    owner: Label | None = None
    tags: Annotated[tuple[Label, ...], BeforeValidator(listed)] = ()

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str | None) -> str | None:
        if schedule in (None, ONCE):
            return schedule
        from croniter import CroniterError, croniter

        if not croniter.is_valid(schedule):
            raise ValueError(f"'{schedule}' is not a cron line such as \"0 1 * * *\", nor @daily, @hourly or @once")
        try:
            croniter(schedule).get_next()
        except CroniterError:
            raise ValueError(f"'{schedule}' names a day that never comes") from None
        return schedule

    @model_validator(mode="after")
    def _catches_up_from_a_day(self) -> Self:
        if self.catchup and not self.start_date:
            raise ValueError("'catchup' needs a 'start_date'")
        return self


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


SuiteNames = Annotated[tuple[SuiteName, ...], BeforeValidator(listed)]
SqlChecks = Annotated[tuple[SqlCheck, ...], BeforeValidator(listed)]


class TableSettings(Settings):
    """What one table of many, or a later hop, can set for itself."""

    mode: Mode = "replace"
    key: Names | None = None
    window: Window | None = None
    values: dict[Text, ValueRule] = Field(default_factory=dict)
    reconcile: Reconciliation = Field(default_factory=Reconciliation)
    allow: Annotated[tuple[Guard, ...], BeforeValidator(listed)] = ()


class Hop(TableSettings):
    target: TargetSettings
    expectations: SuiteNames = ()
    checks: SqlChecks = ()


class Pipeline(TableSettings, Scheduled):
    source: SourceSettings
    target: TargetSettings
    naive_timezone: Zone | None = None  # of times that have no zone, if it is not `timezone`
    incremental: Incremental | None = None
    lag: Lag | None = None
    names: Naming | None = None
    transform: Transform | None = None
    limits: Limits = Field(default_factory=Limits)
    expectations: SuiteNames = ()
    checks: SqlChecks = ()
    per_table: dict[Text, TableSettings] = Field(default_factory=dict)
    then: Annotated[tuple[Hop, ...], BeforeValidator(lambda one: [one] if isinstance(one, dict) else one)] = ()
    dashboard: FileName | None = None
    split: int | None = Field(default=None, ge=2, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _increments_merge(cls, given: Any) -> Any:
        return {"mode": "merge"} | given if isinstance(given, dict) and given.get("incremental") else given

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        """Each hop and each override is validated as the pipeline that it makes."""
        merged = {f"per_table.{name}: ": self._overridden(own) for name, own in self.per_table.items()}
        merged |= {f"then, hop {place}: ": hop for place, hop in enumerate(self._chain()[1:], 2)}
        for place, pipeline in ({"": self} | merged).items():
            if conflict := pipeline._conflict():
                raise ValueError(place + conflict)
        return self

    def _conflict(self) -> str | None:
        is_verify, has_many = self.mode == "verify", bool(self.source.tables)
        cursor, file = self.incremental, self.target.file
        shown = [*([cursor.column] if cursor else ()), *(file.group_by if file else ())]
        mistakes = {
            "target.query is for 'mode: verify' of one source table or query, with no 'split'": self.target.query
            and (not is_verify or has_many or self.split),
            "'remove_deleted' needs the sweep, which finds those rows": cursor
            and cursor.remove_deleted
            and not cursor.sweep,
            "'incremental' merges what is new. Remove 'mode' and 'window'": (
                self.incremental and (self.mode != "merge" or self.window)
            ),
            "'lag' is for 'mode: verify'. A transfer reads one snapshot, and has no lag": self.lag and not is_verify,
            "with 'source.tables', target.table needs a * for each table's name, as in ods_*": (
                has_many and EACH_TABLE not in self.target.table
            ),
            "'per_table' goes with 'source.tables'": self.per_table and not has_many,
            "'then' and 'dashboard' follow one table that is moved": (
                (self.then or self.dashboard) and (has_many or is_verify)
            ),
            "'purge_after' needs a later hop under 'then', and {{ day }} in target.table": (
                self.target.purge_after is not None and not (self.then and "{{" in self.target.table)
            ),
            "'split' is for one plain table: no tables, then, incremental, lag, transform or group_by": self.split
            and any((has_many, self.then, self.incremental, self.lag, self.transform, self.reconcile.group_by)),
            "a table of many cannot change between 'verify' and moving": any(
                (own.given().get("mode", self.mode) == "verify") != is_verify for own in self.per_table.values()
            ),
            "a masked column cannot be the 'incremental' cursor or a 'file.group_by', whose values are shown": any(
                self.renamed(name).casefold() in self.masks for name in shown
            ),
        }
        return next(filter(mistakes.get, mistakes), None)

    @property
    def route(self) -> tuple[str, str]:
        """The source and the last target as they are written, fit to show."""
        source, target = self.source, (self.then[-1] if self.then else self).target
        what = source.table or ", ".join(source.tables) or "query"
        return f"{without_secrets(source.connection)}: {what}", f"{without_secrets(target.connection)}: {target.table}"

    @property
    def masks(self) -> frozenset[str]:
        """The masked columns in lower case, under the source's names and their new ones."""
        return frozenset(one.casefold() for name in self.reconcile.mask for one in (name, self.renamed(name)))

    def renamed(self, column: str) -> str:
        """The name that a source column gets through `source.rename` or `names`."""
        chosen = (new for old, new in self.source.rename.items() if old.casefold() == column.casefold())
        return next(chosen, self.names.applied(column) if self.names else column)

    @property
    def sql_checks(self) -> list[SqlCheck]:
        """The named checks, and the default one. Naming the default one only changes whether it blocks."""
        default = () if self.lag else (SqlCheck(name=DEFAULT_CHECK),)  # a live target has no count to hold it to
        return list({check.name: check for check in (*default, *self.checks)}.values())

    @property
    def has_post_publish(self) -> bool:
        return bool(self.dashboard) or self.target.purge_after is not None

    @property
    def required_steps(self) -> list[str]:
        suites = [suite_step(name) for name in self.expectations]
        return [RECONCILE, *suites, *(check.step for check in self.sql_checks)]

    def hops(self) -> dict[str | None, "Pipeline"]:
        """Each hop as a pipeline of its own, by name. A later one reads what the one before it published."""
        if not self.then:
            return {None: self}
        chain = self._chain()
        names = [hop.target.connection if re.fullmatch(r"\w+", hop.target.connection) else "" for hop in chain]
        are_distinct = all(names) and len(set(names)) == len(names)
        return {f"to_{names[index]}" if are_distinct else f"hop_{index + 1}": hop for index, hop in enumerate(chain)}

    def _chain(self) -> list["Pipeline"]:
        chain = [self]
        for hop in self.then:
            last = chain[-1]
            kept = {name: getattr(last, name) for name in (*Scheduled.model_fields, "key", "window", "limits")}
            kept["naive_timezone"] = last.naive_timezone
            kept["window"] = last.window and last.window.model_copy(update={"column": last.renamed(last.window.column)})
            source = SourceSettings(connection=last.target.connection, table=last.target.table)
            masks = Reconciliation(mask=tuple(sorted(last.masks)))
            chain.append(Pipeline.model_construct(**kept, source=source, reconcile=masks)._overridden(hop))
        return chain

    def as_verify(self) -> "Pipeline":
        """Checks the first target against the source, under the same selection and rules, and moves nothing."""
        per_table = {name: own.model_copy(update={"mode": "verify"}) for name, own in self.per_table.items()}
        moving = {"incremental": None, "then": (), "dashboard": None}
        target = self.target.model_copy(update={"purge_after": None})
        return self.model_copy(update={"mode": "verify", "per_table": per_table, "target": target, **moving})

    def for_table(self, table: str) -> "Pipeline":
        """One of `source.tables`, as a pipeline of its own with every matching `per_table` entry applied."""
        merged = self
        for own in (own for pattern, own in self.per_table.items() if matches(table, pattern)):
            merged = merged._overridden(own)
        if conflict := merged._conflict():
            raise ConfigError(f"per_table, for {table}: {conflict}.")
        ends = {
            "source": self.source.model_copy(update={"table": table, "tables": (), "exclude": ()}),
            "target": self.target.model_copy(update={"table": self._target_name(table)}),
        }
        return merged.model_copy(update=ends | {"per_table": {}})

    def _target_name(self, table: str) -> str:
        """`*` stands for the table's whole name, and so does a pattern that both sides share."""
        has_schema = any("." in pattern for pattern in self.source.tables)
        bare = (
            (table.rpartition(".")[2] if has_schema else table).removeprefix('"').removesuffix('"').replace('""', '"')
        )
        name = self.names.applied(bare) if self.names else bare
        schema, dot, pattern = self.target.table.rpartition(".")
        is_shared = matches(table, pattern) and any(
            one.rpartition(".")[2].casefold() == pattern.casefold() for one in self.source.tables
        )
        return schema + dot + name if is_shared else self.target.table.replace(EACH_TABLE, name)

    def _overridden(self, own: TableSettings) -> "Pipeline":
        """The one merge of settings: `reconcile` and `values` key by key, and masks add up."""
        masks = tuple(dict.fromkeys((*self.reconcile.mask, *own.reconcile.mask)))
        changes = own.given() | {
            "reconcile": self.reconcile.model_copy(update=own.reconcile.given() | {"mask": masks}),
            "values": self.values | own.values,
        }
        if own.window or changes.get("mode") == "replace":  # neither is limited to the rows after a watermark
            changes["incremental"] = None
        return self.model_copy(update=changes | {"per_table": {}})


def matches(table: str, pattern: str) -> bool:
    """In any letter case, and with or without the table's schema."""
    spellings = (table, table.replace('"', ""), table.rpartition(".")[2])
    return table == pattern or any(fnmatchcase(spelling.casefold(), pattern.casefold()) for spelling in spellings)


def suite_step(name: str) -> str:
    return f"expect_{name}"
