"""The tables of a pipeline that has many: which they are, and which are left to do."""

from collections import defaultdict
from contextlib import closing
from datetime import timedelta
from fnmatch import fnmatchcase

from tieout.engines import connect
from tieout.errors import ConfigError, suggestion
from tieout.model.record import RunRecord
from tieout.steps.job import Job


def list_tables(job: Job) -> list[str]:
    """A pattern matches in any letter case, and may start with a schema."""
    source, found, known = job.pipeline.source, [], []
    with closing(connect(job.connections.address(source.connection))) as engine:
        for pattern in source.tables:
            schema, dot, name = pattern.rpartition(".")
            known = engine.tables(schema if dot else None)
            found += [table for table in known if _matches(table, name)]
    tables = [table for table in dict.fromkeys(found) if not any(_matches(table, one) for one in source.exclude)]
    if not tables:
        raise ConfigError(f"No table matches {', '.join(source.tables)}.{suggestion(source.tables[-1], known)}")
    for name in job.pipeline.per_table:
        if not any(_matches(table, name) for table in tables):
            raise ConfigError(f"per_table: '{name}' is not one of the tables.{suggestion(name, tables)}")
    _refuse_collisions(job, tables)
    return tables


def _matches(table: str, pattern: str) -> bool:
    spellings = (table, table.replace('"', ""), table.rpartition(".")[2])
    return any(fnmatchcase(spelling.casefold(), pattern.casefold()) for spelling in spellings)


def _refuse_collisions(job: Job, tables: list[str]) -> None:
    sources = defaultdict(list)
    for table in tables:
        sources[job.for_part(table).destination.table.casefold()].append(table)
    for target, both in sources.items():
        if len(both) > 1:
            raise ConfigError(
                f"'{both[0]}' and '{both[1]}' would both become '{target}'. Change 'names', or exclude one."
            )


def is_done(record: RunRecord) -> bool:
    return record.published or (record.mode == "verify" and record.ties_out)


def delay(job: Job, place: int) -> timedelta:
    """How long after the run's start the table at this place in the list may begin."""
    batch = job.pipeline.limits.batch
    return batch.every * (place // batch.tables) if batch else timedelta(0)
