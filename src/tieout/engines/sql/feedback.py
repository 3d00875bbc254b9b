"""Refusing a source that is made from the target."""

from tieout.engines.protocols import Engine
from tieout.engines.sql.engine import SqlEngine
from tieout.errors import ConfigError
from tieout.model.selection import Selection


def refuse_feedback(reading: Engine, selection: Selection, writing: Engine, target: str | None) -> None:
    """`target` is its identity. Publishing would overwrite the rows that a view or a query is read from."""
    if not (target and isinstance(reading, SqlEngine) and isinstance(writing, SqlEngine)):
        return
    if reading.session.engine != writing.session.engine:
        return
    for name in reading.tables_behind(selection):
        if reading.session.identity(name) == target:
            raise ConfigError(f"The target is the source itself: the source reads {name}. Name another table.")
