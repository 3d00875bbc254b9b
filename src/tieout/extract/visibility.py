"""Making sure that a run sees a whole table, and each of its rows once."""

from collections.abc import Iterator, Sequence

from tieout.config.pipeline import Pipeline, matches
from tieout.engines.protocols import Engine
from tieout.errors import ConfigError
from tieout.model.job import TableJob
from tieout.model.selection import Selection
from tieout.types.column import Side


def unseen_parts(job: TableJob, side: Side, engine: Engine, columns: Sequence[str] = ()) -> list[str]:
    """What the login cannot see of one side, for the record. Raises unless `allow` says that it is meant.

    `columns` are the only ones that the run reads.
    """
    selection, label = (job.source, job.route[0]) if side == "source" else (job.target, job.route[1])
    found = engine.unseen(selection, columns, job.pipeline.allow)
    for part in found:
        if part.guard not in job.pipeline.allow:
            message = (
                f"{label}: this login sees only part of the {side}, without {part.what}. {part.remedy}, "
                f"or if that part is meant, allow '{part.guard}'."
            )
            raise ConfigError(message)
    return [f"in the {side}, {part.what}" for part in found]


def matching_tables(pipeline: Pipeline, engine: Engine) -> list[str]:
    """A pattern matches in any letter case, and may start with a schema."""
    patterns = (pattern.rpartition(".") for pattern in pipeline.source.tables)
    found = (
        table
        for schema, dot, name in patterns
        for table in engine.tables(schema if dot else None)
        if matches(table, name)
    )
    return [table for table in dict.fromkeys(found) if not any(matches(table, one) for one in pipeline.source.exclude)]


def own_rows(job: TableJob, side: Side, engine: Engine, reading: Engine) -> str | None:
    """For one table of many: a condition that leaves out the child tables that the run takes by themselves."""
    if not (whole := job.all_tables):
        return None

    def others() -> Iterator[str]:
        for name in matching_tables(whole, reading):
            yield name if side == "source" else job.dated(whole.for_table(name).target.table)

    return engine.without_children(Selection((job.source if side == "source" else job.target).table), others())


def all_of(*conditions: str | None) -> str | None:
    given = list(filter(None, conditions))
    # Line breaks end a trailing comment.
    return " AND ".join(f"(\n{one}\n)" for one in given) if len(given) > 1 else next(iter(given), None)
