"""Which rows of the target a run covers, and so may remove."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tieout.config.pipeline import Pipeline
from tieout.engines.capabilities import PublishStrategy, capabilities
from tieout.engines.protocols import Engine
from tieout.errors import ConfigError
from tieout.model.job import TableJob
from tieout.model.staging import Changes
from tieout.model.wording import counted
from tieout.types.column import Column

# With a subquery or the clock, a filter chooses by more than the row itself.
_LOOKS_ELSEWHERE = re.compile(
    r"\b(select|now|current_(date|time\w*)|localtime\w*|cur(date|time)|sys(utc)?date\w*|get(utc)?date|today"
    r"|utc_\w+|clock_timestamp|unix_timestamp|rand(om)?)\b",
    re.IGNORECASE,
)
_STRING = re.compile(r"'[^']*'")
_DIALECTAL = re.compile(r'["\\]|\|\|')  # each of these runs on most engines, and means different things


class TargetFilter(NamedTuple):
    where: str | None = None  # in the target's SQL
    unapplied: str | None = None  # what limits the source's rows, and cannot be applied to the target


def target_filter(job: TableJob, engine: Engine) -> TargetFilter:
    """`target.where`, or else the source's own `where` if it means the same in the target."""
    if job.target.where:
        return TargetFilter(job.target.where)
    first, own = job.first_hop or job.pipeline, job.pipeline
    has_days = bool(own.window or own.target.partition)  # these mark out the day in the target
    if job.first_hop and not job.is_dated(own.source.table):
        is_rewritten = capabilities(job.source_address).publish is PublishStrategy.FILE_OVERWRITE
        if not is_rewritten:  # the table before holds other days too
            return TargetFilter()
    if first.source.where:
        where = job.dated(first.source.where)
        is_foreign = job.source_address.engine != job.target_address.engine and _DIALECTAL.search(where)
        is_portable = not is_foreign and _means_the_same(where, first, own)
        if is_portable and engine.can_filter(replace(job.target, where=where)):
            return TargetFilter(where)
        if not (has_days and job.is_dated(first.source.where)):
            return TargetFilter(unapplied="the source's 'where'")
    return TargetFilter(
        unapplied="the day in the source's query" if job.is_dated(first.source.query) and not has_days else None
    )


def refuse_removing_unseen_rows(job: TableJob, chosen: TargetFilter, counts: Changes) -> None:
    """A row that the source was never asked for must not go for being absent."""
    pipeline, limit = job.pipeline, chosen.unapplied
    is_bounded = chosen.where or pipeline.window or pipeline.target.partition or job.is_dated(pipeline.target.table)
    # A daily file can also be a whole table's snapshot, which keeps most of its rows from day to day.
    if job.is_dated(pipeline.source.table) and not is_bounded and counts.removed > counts.unchanged + counts.updated:
        limit = limit or "the day in the source's name"
    if limit and counts.removed and not job.is_dated(pipeline.target.table):
        raise ConfigError(
            f"{counted(counts.removed, 'row')} of the target would be removed, but {limit} cannot be applied to the "
            "target, so they may be outside this run. Set target.where to the same condition in the target's terms, "
            "or to '1 = 1' if the target should hold nothing else. To remove nothing, use 'mode: merge'."
        )


def named_columns(where: str, columns: Iterable[Column]) -> list[Column]:
    text = _STRING.sub("", where)
    return [one for one in columns if re.search(rf"(?<!\w){re.escape(one.name)}(?!\w)", text, re.IGNORECASE)]


def _means_the_same(where: str, *pipelines: Pipeline) -> bool:
    """Not if a column that it names is renamed or changed on the way."""
    words = {word.casefold() for word in re.findall(r"\w+", where)}
    for pipeline in pipelines:
        renamed = {name.casefold() for both in pipeline.source.rename.items() for name in both}
        mapped = {name.casefold() for name in pipeline.values}
        if pipeline.transform or words & renamed or any({w, pipeline.renamed(w).casefold()} & mapped for w in words):
            return False
    return not _LOOKS_ELSEWHERE.search(where)
