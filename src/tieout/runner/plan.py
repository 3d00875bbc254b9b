"""The plan of a run: its tables with their settings merged, in groups that are published together."""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from tieout.config.pipeline import Pipeline, matches
from tieout.engines import connect, is_absent
from tieout.engines.checksums import digest_of
from tieout.engines.protocols import Engine
from tieout.errors import ConfigError, TieoutError, suggestion
from tieout.extract.visibility import matching_tables
from tieout.model.job import Job, TableJob
from tieout.model.record import RunRecord
from tieout.steps.verify import narrowed

if TYPE_CHECKING:
    from tieout.history import History


@dataclass(frozen=True)
class Plan:
    job: Job
    groups: Sequence[Sequence[TableJob]]  # one table each, or several that foreign keys link, referenced ones first
    earlier: Sequence[RunRecord] = ()  # tables that the run being resumed has published
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    snapshot: Engine | None = None  # an open source that every table is read from

    @property
    def tables(self) -> list[TableJob]:
        return [table for group in self.groups for table in group]

    def delay(self, place: int) -> timedelta:
        """How long after the run's start the table at this place may begin."""
        batch = self.job.pipeline.limits.batch
        return batch.every * (place // batch.tables) if batch else timedelta(0)


def make_plan(job: Job, resume_from: "History | None" = None) -> Plan:
    if not job.pipeline.source.tables:
        return Plan(job, [[job.for_part(hop)] for hop in job.pipeline.hops()])
    tables = [job.for_part(name) for name in list_tables(job)]
    _refuse_collisions(tables)
    _refuse_unknown_columns(tables)
    plan_id, done = _resumed(job, tables, resume_from) if resume_from else (None, [])
    groups = _grouped([table for table in tables if table.part not in {record.part for record in done}])
    return Plan(job, groups, done, plan_id) if plan_id else Plan(job, groups)


def list_tables(job: Job) -> list[str]:
    patterns = job.pipeline.source.tables
    with closing(connect(job.source_address)) as engine:
        if not (tables := matching_tables(job.pipeline, engine)):
            known = engine.tables(patterns[-1].rpartition(".")[0] or None)
            raise ConfigError(f"No table matches {', '.join(patterns)}.{suggestion(patterns[-1], known)}")
    for name in job.pipeline.per_table:
        if not any(matches(table, name) for table in tables):
            raise ConfigError(f"per_table: '{name}' is not one of the tables.{suggestion(name, tables)}")
    return tables


def latest_records(history: "History", job: Job, whole_day: bool = False) -> dict[str, RunRecord]:
    """Each table's or hop's newest record for the job's period, newest first."""
    found: dict[str, RunRecord] = {}
    for run in history.summaries(job.pipeline.name, day=job.period.business_day):
        if (run.part or "") not in found and ((record := history.get(run.id)).period == job.period or whole_day):
            found[run.part or ""] = record
    return found


def _resumed(job: Job, tables: list[TableJob], history: "History") -> tuple[str | None, list[RunRecord]]:
    """The period's last run if it did not finish, and the tables that it published and that need not move again."""
    records = latest_records(history, job)
    last = next((record.plan_id for record in records.values() if record.plan_id), None)
    own = {part: record for part, record in records.items() if last and record.plan_id == last}
    published = [(table, record) for table in tables if (record := own.get(table.part or "")) and record.published]
    if len(published) == len(tables):
        return None, []
    return last, [record for table, record in published if _still_stands(table, record)]


def _still_stands(table: TableJob, record: RunRecord) -> bool:
    """The settings are as they were, and the target's rows have the checksum of those that were published.

    Rows that digests settled have no checksum. Such a table is compared again, which costs less than reading it.
    """
    if record.settings_hash != table.settings_hash or not record.staging:
        return False
    if any(one.settled for one in record.staging.change_sets):
        return False
    with suppress(TieoutError), closing(connect(table.target_address)) as engine:
        rows = narrowed(engine.source(replace(table.target, where=record.where)), record.scope)
        return digest_of(record.staging.compared, rows) == record.staging.digest
    return False


def _grouped(tables: list[TableJob]) -> list[list[TableJob]]:
    """Tables that stand alone come first. Without knowing the links no table may be published, so errors pass."""
    linked: list[list[int]] = []
    if len(tables) > 1 and tables[0].pipeline.mode != "verify" and not is_absent(address := tables[0].target_address):
        with closing(connect(address)) as engine:
            linked = engine.linked_groups([table.destination.table for table in tables])
    grouped = {place for group in linked for place in group}
    alone = [[table] for place, table in enumerate(tables) if place not in grouped]
    return alone + [[tables[place] for place in group] for group in linked]


def _refuse_collisions(tables: list[TableJob]) -> None:
    sources = defaultdict(list)
    for table in tables:
        sources[table.destination.table.casefold()].append(table.part)
    for target, both in sources.items():
        if len(both) > 1:
            raise ConfigError(
                f"'{both[0]}' and '{both[1]}' would both become '{target}'. Change 'names', or exclude one."
            )


def _refuse_unknown_columns(tables: list[TableJob]) -> None:
    """A column that a setting names need not be in every table. One that is in none of its tables is a mistake."""
    unfound = dict.fromkeys(named for table in tables for named in _named_columns(table.pipeline))
    known: set[str] = set()
    with closing(connect(tables[0].source_address)) as engine:
        for table in tables:
            if not unfound.keys() & set(named := _named_columns(table.pipeline)):
                continue
            with suppress(TieoutError):  # that table's own record will say why
                columns = engine.columns(table.source) or engine.source(table.source).columns
                own = {
                    one.casefold() for column in columns for one in (column.name, table.pipeline.renamed(column.name))
                }
                own |= set(re.findall(r"\w+", table.transform_code.casefold()))  # which may make the column
                known |= own
                unfound = {one: None for one in unfound if one not in named or one[1].casefold() not in own}
    for setting, name in unfound:
        raise ConfigError(f"{setting}: no table has a column '{name}'.{suggestion(name, sorted(known))}")


def _named_columns(pipeline: Pipeline) -> list[tuple[str, str]]:
    cursors = [
        (setting, by.column)
        for setting, by in (("window", pipeline.window), ("incremental", pipeline.incremental))
        if by
    ]
    return [
        *(("reconcile.mask", name) for name in pipeline.reconcile.mask),
        *(("values", name) for name in pipeline.values),
        *cursors,
    ]
