"""Telling a file or an API about the table that its rows go to, or are compared with."""

import glob
import re
from collections.abc import Iterable
from dataclasses import replace

from tieout.model.job import TableJob
from tieout.model.selection import OtherSide
from tieout.types.column import Column, Kind


def with_target(job: TableJob, columns: Iterable[Column], identity: str | None) -> TableJob:
    """The job, with a source that is read by the target's types and that never matches the target's own files."""
    pipeline = job.pipeline
    kinds = {} if pipeline.transform else _kinds(columns)  # a transform's columns are not the source's
    # These settings work on dates and numbers, whatever they are stored as.
    needed = [one.column for one in (pipeline.window, pipeline.incremental, pipeline.lag) if one and one.column]
    needed += [name for name, rule in pipeline.values.items() if rule.round is not None]
    for name in (*needed, *map(pipeline.renamed, needed)):
        if kinds.get(name.casefold()) is Kind.TEXT:
            del kinds[name.casefold()]
    on_any_day = glob.escape(identity or "")
    for moment in sorted(job.dates.values(), key=len, reverse=True) if job.is_dated(pipeline.target.table) else ():
        on_any_day = on_any_day.replace(moment, re.sub(r"\d", "[0-9]", moment))
    return replace(job, other_side=OtherSide(kinds, pipeline.renamed, identity, on_any_day, job.zone_of))


def as_other_side(job: TableJob, columns: Iterable[Column]) -> OtherSide:
    """A source, for a target that is a file and is only compared."""
    return OtherSide(_kinds(columns), zone_of=job.zone_of)


def _kinds(columns: Iterable[Column]) -> dict[str, Kind]:
    """A SQLite column that declares no type stores whatever it is given."""
    return {column.name.casefold(): column.kind for column in columns if column.declared or not column.loose}
