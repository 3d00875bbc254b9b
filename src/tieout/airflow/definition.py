"""What DAG parsing hands to the code that runs in a task."""

from dataclasses import dataclass
from typing import Any

from tieout.config.pipeline import Pipeline
from tieout.config.project import Project

RUN_KEY = "run"  # an XCom, pushed before the work starts, as a task that fails returns nothing
MISSING_POOLS = "tieout_missing_pools"  # in a DAG run's conf


@dataclass(frozen=True)
class Definition:
    """What every task of one pipeline carries."""

    project: Project
    pipeline: Pipeline
    day: str | None = None  # the business day, as a template
    follows_a_load: bool = False  # of the user's own, in the same DAG

    def __deepcopy__(self, memo: Any) -> "Definition":
        return self
