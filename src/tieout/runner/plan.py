"""The plan of a run: its tables with their settings merged, in groups that are published together."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING

from tieout.config.pipeline import matches
from tieout.engines import connect, is_absent
from tieout.errors import ConfigError, TieoutError, suggestion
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
    """A pattern matches in any letter case, and may start with a schema."""
    source, found, known = job.pipeline.source, [], []
    with closing(connect(job.source_address)) as engine:
        for pattern in source.tables:
            schema, dot, name = pattern.rpartition(".")
            known = engine.tables(schema if dot else None)
            found += [table for table in known if matches(table, name)]
    tables = [table for table in dict.fromkeys(found) if not any(matches(table, one) for one in source.exclude)]
    if not tables:
        raise ConfigError(f"No table matches {', '.join(source.tables)}.{suggestion(source.tables[-1], known)}")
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
    """The settings are as they were, and the target has had no other publish and has as many rows."""
    if record.settings_hash != table.settings_hash or not record.staging:
        return False
    with suppress(TieoutError), closing(connect(table.target_address)) as engine:
        if engine.target(table.destination).state().run_id == record.id:
            rows = narrowed(engine.source(table.target), record.scope)
            count = sum(map(len, rows.read([rows.columns[0].name])))
            return count == record.rows.target or (record.mode == "merge" and count > (record.rows.target or 0))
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
    """A column to mask or to map need not be in every table. One that is in none is a typing mistake."""
    wanted = {name: "reconcile.mask" for table in tables for name in table.pipeline.reconcile.mask}
    wanted |= {name: "values" for table in tables for name in table.pipeline.values}
    if not wanted or tables[0].pipeline.transform:
        return
    known: set[str] = set()
    try:
        with closing(connect(tables[0].source_address)) as engine:
            for table in tables:
                if (columns := engine.columns(table.source)) is None:
                    return
                known |= {one.casefold() for c in columns for one in (c.name, table.pipeline.renamed(c.name))}
    except TieoutError:  # that table's own record will say why
        return
    for name, setting in wanted.items():
        if name.casefold() not in known:
            raise ConfigError(f"{setting}: no table has a column '{name}'.{suggestion(name, sorted(known))}")
