"""Changes to the source's columns since the last published run."""

from collections.abc import Iterator

from tieout.model.check import Check
from tieout.model.record import StageResult


def schema_drift(staged: StageResult, earlier: StageResult) -> Iterator[Check]:
    """Warnings only: whether a change harms the data is for the other checks to show."""
    before, now = earlier.source_columns, staged.source_columns
    reported = {check.column for check in staged.checks if check.name == "schema" and check.faults}
    for name in before | now if before and now else ():
        if before.get(name) == now.get(name) or name in reported:
            continue
        if name not in before:
            change = "added at the source"
        elif name not in now:
            change = "dropped at the source"
        else:
            change = f"changed at the source from {before[name]} to {now[name]}"
        yield Check("schema", name, part="drift", doubts=1, summary=change)
