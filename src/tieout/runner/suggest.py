"""`tieout suggest`: profile a pipeline's source, and write a suite for it."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.compute as pc

from tieout.config.fields import suite_name
from tieout.config.project import Project, read_pipeline
from tieout.engines import connect, is_absent
from tieout.engines.protocols import Engine, ForeignKey
from tieout.engines.scratch import orphans_query
from tieout.errors import ConfigError, TieoutError, disk_error
from tieout.extract.source import extract
from tieout.model.job import Job, TableJob
from tieout.model.selection import Selection
from tieout.quality.draft import Entry, TableFacts, draft, entry, is_identifier
from tieout.quality.profile import ColumnProfile, profile
from tieout.report.gx_file import read_gx_file
from tieout.runner.recorder import masking
from tieout.types.column import find, require


@dataclass(frozen=True)
class Suggestion:
    path: Path
    rows: int
    descriptions: list[str]
    left_out: list[str]


def suggest_suite(project: Project, job: Job, name: str) -> Suggestion:
    pipeline, folder = job.pipeline, project.root / read_gx_file(project).suites
    try:
        suite_name(name)
    except ValueError as error:
        raise ConfigError(f"--suite: {error}.") from None
    if name == pipeline.reconcile.suite:
        raise ConfigError(f"'{name}' is the reconciliation suite. Give the draft another name with --suite.")
    if pipeline.source.tables:
        raise ConfigError(f"{pipeline.name} has many tables, and a suite would apply to all. Use a pipeline of one.")
    if (path := folder / f"{name}.json").exists() or (folder / f"{name.replace('.', '/')}.json").exists():
        raise ConfigError(f"{path} exists, and is left as it is. Give the draft another name with --suite.")
    masks = frozenset(name for hop in pipeline.hops().values() for name in hop.masks)
    with masking(bool(masks)):
        rows, entries, left_out = _drafted(project, job.for_part(next(iter(pipeline.hops()))), masks)
    if not entries:
        raise ConfigError(f"The source of {pipeline.name} has too few rows ({rows:,}) to draft a suite from.")
    notes = f"Drafted by `tieout suggest` from {rows:,} rows. Edit it as any other suite."
    lines = ",\n".join(f"    {json.dumps(one, ensure_ascii=False)}" for one in entries)
    text = f'{{\n  "name": {json.dumps(name)},\n  "notes": "{notes}",\n  "expectations": [\n{lines}\n  ]\n}}\n'
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise disk_error(error, f"Cannot write {path}: {error.strerror}.") from None
    return Suggestion(path, rows, [one["description"] for one in entries], left_out)


def _drafted(project: Project, job: TableJob, masks: frozenset[str]) -> tuple[int, list[Entry], list[str]]:
    """From the rows as they would be staged, but of all days: one window says little about the next."""
    pipeline = job.pipeline
    with ExitStack() as stack:
        engine = stack.enter_context(closing(connect(job.source_address)))
        links = engine.foreign_keys(job.source) if not pipeline.transform else []
        whole = pipeline.model_copy(update={"window": None, "incremental": None})
        rows = extract(replace(job, pipeline=whole), engine, stack).rows

        def named(*names: str | None) -> list[str]:
            found = (find(rows.columns, one) or find(rows.columns, pipeline.renamed(one)) for one in names if one)
            return [column.name for column in found if column]

        ignored = named(*pipeline.reconcile.ignore)
        columns = [column for column in rows.columns if column.name not in ignored]
        key, referring = named(*(pipeline.key or rows.key)), named(*(one for link in links for one in link.columns))
        distinct = {column.name for column in columns if is_identifier(column.name)} - set(key) | set(referring)
        profiles = profile(rows, columns, distinct) if columns else []
    by = pipeline.window or pipeline.incremental
    table = TableFacts(
        key,
        frozenset(column.name for column in columns if column.name.casefold() in masks),
        frozenset([*referring, *named(by.column if by else None, pipeline.target.partition)]),
        job.period.business_day,
        is_whole=not by and not job.is_of_one_period,
    )
    entries, left_out = draft(profiles, table), []
    for link in links:
        own = [one for one in profiles if one.column.name in named(*link.columns)]
        try:
            entries += [_reference(project, job, link, own)] if own else []
        except TieoutError as error:
            left_out.append(f"{', '.join(link.columns)} refers to {link.parent}, which is not checked. {error.summary}")
    return (profiles[0].rows if profiles else 0), entries, left_out


def _reference(project: Project, job: TableJob, link: ForeignKey, own: list[ColumnProfile]) -> Entry:
    """The suite runs in the target, so the referenced table must be there, with every value that is referred to."""
    if len(link.columns) > 1:
        raise ConfigError("It is a key of several columns.")
    if is_absent(job.target_address):
        raise ConfigError("The target does not have that table.")
    (child,), name = own, own[0].column.name
    with closing(connect(job.target_address)) as target:
        table, column = _parent_in(target, project, job, link)
        parent = target.source(Selection(table))
        referenced = require(parent.columns, column, table).name
        if not (query := orphans_query(parent, referenced, "{batch}", name)):
            raise ConfigError("Suites for this target run on a copy of one table. Use a SQL check.")
        if (unmatched := child.distinct) is None:
            raise ConfigError("It has too many values to try the rule on.")
        for batch in parent.read([referenced]):
            unmatched = unmatched.filter(pc.invert(pc.is_in(unmatched, batch.column(0))))
    if len(unmatched):
        raise ConfigError(f"The target's {table} lacks {len(unmatched):,} of its values.")
    why = f"each {name} is in {table}, because the source has that foreign key"
    # A warning, because the other table may be published later in the night.
    return entry("unexpected_rows_expectation", why, "warning", unexpected_rows_query=query)


def _parent_in(target: Engine, project: Project, job: TableJob, link: ForeignKey) -> tuple[str, str]:
    """Where another pipeline puts the referenced table and its column, or else a table of the same name."""
    bare = link.parent.rpartition(".")[2]
    for table, column in (*_moved_to(project, job, bare, link.referenced[0]), (bare, link.referenced[0])):
        schema, _, name = table.rpartition(".")
        for found in target.tables(schema or None):
            if found.rpartition(".")[2].casefold() == name.casefold():
                return found, column
    raise ConfigError("The target does not have that table.")


def _moved_to(project: Project, job: TableJob, table: str, column: str) -> Iterator[tuple[str, str]]:
    ends = (job.pipeline.source.connection, job.pipeline.target.connection)
    for path in project.pipeline_files():
        with suppress(ConfigError, OSError):
            other = read_pipeline(path)
            is_same = (other.source.table or "").rpartition(".")[2].casefold() == table.casefold()
            if is_same and (other.source.connection, other.target.connection) == ends:
                yield other.target.table, other.renamed(column)
