"""A pipeline: a table, its way from source to target, and its checks."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tieout.config.ends import SourceSettings, TargetSettings
from tieout.config.fields import FileName, Names, Settings, Text, listed
from tieout.config.naming import Naming
from tieout.config.reconciliation import Reconciliation
from tieout.config.rows import Incremental, Lag, Limits, Transform, ValueRule, Window
from tieout.config.schedule import Scheduled
from tieout.model.record import RECONCILE, Mode
from tieout.model.staging import Guard

DEFAULT_CHECK = "staged_row_count"
EACH_TABLE = "*"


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


SuiteNames = Annotated[tuple[FileName, ...], BeforeValidator(listed)]
SqlChecks = Annotated[tuple[SqlCheck, ...], BeforeValidator(listed)]


class TableSettings(Settings):
    """What one table of many, or a later hop, can set for itself."""

    mode: Mode = "replace"
    key: Names | None = None
    window: Window | None = None
    values: dict[Text, ValueRule] = Field(default_factory=dict)
    reconcile: Reconciliation = Field(default_factory=Reconciliation)
    allow: Annotated[tuple[Guard, ...], BeforeValidator(listed)] = ()

    def own(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


class Hop(TableSettings):
    target: TargetSettings
    expectations: SuiteNames = ()
    checks: SqlChecks = ()


class Pipeline(TableSettings, Scheduled):
    source: SourceSettings
    target: TargetSettings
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
        is_verify, has_many = self.mode == "verify", bool(self.source.tables)
        mistakes = {
            "target.where is for 'mode: verify'. To replace part of a table, use 'window'": (
                self.target.where and not is_verify
            ),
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
                (own.own().get("mode", self.mode) == "verify") != is_verify for own in self.per_table.values()
            ),
        }
        if mistake := next(filter(mistakes.get, mistakes), None):
            raise ValueError(mistake)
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

    def hops(self) -> dict[str | None, "Pipeline"]:
        """Each hop as a pipeline of its own, by name. A later one reads what the one before it published."""
        if not self.then:
            return {None: self}
        chain = [self]
        for hop in self.then:
            source = SourceSettings(connection=chain[-1].target.connection, table=chain[-1].target.table)
            kept = {name: getattr(chain[-1], name) for name in (*Scheduled.model_fields, "key", "window", "limits")}
            masks = Reconciliation(mask=self.reconcile.mask)
            chain.append(Pipeline.model_construct(**{**kept, "source": source, "reconcile": masks, **hop.own()}))
        names = [hop.target.connection if re.fullmatch(r"\w+", hop.target.connection) else "" for hop in chain]
        is_telling = all(names) and len(set(names)) == len(names)
        return {f"to_{names[index]}" if is_telling else f"hop_{index + 1}": hop for index, hop in enumerate(chain)}

    def for_table(self, table: str) -> "Pipeline":
        """One of `source.tables`."""
        bare = (
            table.rpartition(".")[2].strip('"') if any("." in one for one in self.source.tables) else table.strip('"')
        )
        name = self.names.applied(bare) if self.names else bare
        ends = {
            "source": self.source.model_copy(update={"table": table}),
            "target": self.target.model_copy(update={"table": self.target.table.replace(EACH_TABLE, name)}),
        }
        own = self.per_table.get(table) or self.per_table.get(bare)
        return self.model_copy(update=ends | (own.own() if own else {}))


def suite_step(name: str) -> str:
    return f"expect_{name}"
