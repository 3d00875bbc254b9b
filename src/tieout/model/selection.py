"""What to read from a connection, and which figures to ask of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from tieout.model.window import Window

# Told the step's name, the rows done so far and an estimate of all its rows.
Progress: TypeAlias = Callable[[str, int, int | None], None]


def no_progress(step: str, done: int, total: int | None) -> None:
    """For callers that show nothing."""


@dataclass(frozen=True)
class Selection:
    table: str | None = None
    query: str | None = None
    where: str | None = None
    columns: tuple[str, ...] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    window: Window | None = None


class Figure(NamedTuple):
    """One aggregate. A count with no column counts rows; with one, its values that are not NULL."""

    function: Literal["count", "min", "max", "sum"]
    column: str | None = None


ROW_COUNT = Figure("count")
Profile: TypeAlias = dict[Figure, str | None]
