"""A migration: copy every table from one snapshot, add the schema's objects, and reconcile both."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from tieout.engines import connect, is_absent
from tieout.engines.catalogs import catalog_of, require_catalog
from tieout.engines.checksums import digest_of
from tieout.engines.schema.catalog import Catalog
from tieout.engines.schema.objects import TableSchema
from tieout.engines.sql.session import TableName
from tieout.engines.sql.source import SqlSource
from tieout.engines.sql.staging_names import PREFIX
from tieout.errors import ConfigError
from tieout.migration.schema_sync import SchemaSync
from tieout.migration.translation import TablePair
from tieout.model.job import Job, TableJob
from tieout.model.migration import Migration, ObjectResult
from tieout.model.staging import Digest, Staging
from tieout.runner.dry_run import Preview, dry_run
from tieout.runner.local import execute
from tieout.runner.plan import Plan, make_plan
from tieout.steps.transfer.layout import lay_out


def migrate(job: Job) -> Migration:
    plan = _plan(job)
    with closing(connect(job.source_address)) as reading:
        source = catalog_of(reading)
        schemas = {table.part: _source_schema(source, table) for table in plan.tables}
        objects = list(_beside_the_tables(source, list(schemas.values())))
        runs = execute(replace(plan, snapshot=reading))
    published = {record.part: record.staging for record in runs.records if record.published and record.staging}
    for part in (part for part in schemas if part not in published):
        objects.append(ObjectResult(part or "", "schema", "", "left behind", "the table's rows were not published"))
    with closing(connect(job.target_address, write=True)) as writing:
        target = catalog_of(writing)
        pairs = [
            TablePair(table, schemas[table.part], target.schema_of(target.table(table.destination.table)))
            for table in plan.tables
            if table.part in published
        ]
        sync = SchemaSync(source, target, pairs)
        stagings = [published[pair.job.part] for pair in pairs]
        # A change set's own digest need not cover the whole table.
        before = [s.digest if s.creates else _digest(target, pair, s) for pair, s in zip(pairs, stagings, strict=True)]
        job.progress("Keys and indexes", 0, 1)
        sync.apply()
        job.progress("Keys and indexes", 1, 1)
        objects += sync.reconcile()
        digests = {}
        for table, staging, digest in zip(sync.tables, stagings, before, strict=True):
            part = table.pair.job.part or ""
            if sync.may_rewrite(table) and _digest(target, table.pair, staging) != digest:
                objects.append(ObjectResult(part, "rows", "", "failed", "they changed as it was altered. Run again"))
            elif not table.pair.job.pipeline.masks:  # a small table's digest could give a value away
                digests[part] = f"{digest.high:016x}{digest.low:016x}"
    return Migration(runs.records, runs.earlier, runs.waiting, objects, digests)


def preview(job: Job) -> Iterator[Preview]:
    """The changes to the rows, the DDL, and what would be left behind."""
    plan, address = _plan(job), job.target_address
    yield from dry_run(plan)
    with ExitStack() as stack:
        if is_new := is_absent(address):
            address = replace(address, database=f"{stack.enter_context(tempfile.TemporaryDirectory())}/new.db")
        reading = stack.enter_context(closing(connect(job.source_address)))
        writing = stack.enter_context(closing(connect(address, write=is_new)))
        source, target, pairs = catalog_of(reading), catalog_of(writing), []
        for table in plan.tables:
            name = TableName.parse(table.destination.table)
            if existing := target.session.describe(name):
                schema = target.schema_of(existing)
            else:
                staging = lay_out(table, "", reading, writing, stack).staging
                schema = target.new_table(target.session.locate(name), staging.columns, staging.key)
            pairs.append(TablePair(table, _source_schema(source, table), schema))
        sync = SchemaSync(source, target, pairs)
        left = [
            (one.table, one.kind, one.name, one.reason) for one in _beside_the_tables(source, [p.source for p in pairs])
        ]
        left += [(table.pair.job.part or "", *one) for table in sync.tables for one in table.translation.left]
        notes = (
            f"{kind} {'.'.join(filter(None, (part, name)))}{f': {why}' * bool(why)}" for part, kind, name, why in left
        )
        lines = [f"{statement};" for statement in sync.statements()]
        yield Preview("\n".join([*lines, *(f"-- left behind: {' '.join(note.splitlines())}" for note in notes)]))


def _plan(job: Job) -> Plan:
    pipeline = job.pipeline
    for address in (job.source_address, job.target_address):
        require_catalog(address)
    if pipeline.transform or pipeline.target.partition or pipeline.mode == "verify" or not pipeline.source.tables:
        raise ConfigError("A migration moves whole tables as they are: it takes no transform, partition or query.")
    return make_plan(job)


def _source_schema(source: Catalog, job: TableJob) -> TableSchema:
    return source.schema_of(source.table(job.source.table or ""))


def _beside_the_tables(source: Catalog, migrated: Sequence[TableSchema]) -> Iterator[ObjectResult]:
    names = {schema.table.name for schema in migrated}
    homes = sorted({name.schema for name in names}, key=str)
    for home in homes:
        for table in sorted(source.session.table_names(home)):
            if TableName(home, table) not in names and not table.startswith(PREFIX):
                yield ObjectResult("", "table", table, "left behind", "it was not chosen")
        for one in source.beside_tables(home):
            yield ObjectResult("", one.kind, one.name, "left behind", one.reason)
    for other in sorted(set(source.schemas()) - set(homes)):
        yield ObjectResult("", "schema", other, "left behind", "none of its tables was chosen")


def _digest(target: Catalog, pair: TablePair, staging: Staging) -> Digest:
    rows = SqlSource(target.session, target.session.qualified(pair.target.table.name), staging.columns)
    return digest_of(staging.compared, rows)
