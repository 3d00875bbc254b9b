"""The records of a run that has several tables or hops."""

from dataclasses import asdict, dataclass, field
from typing import Any

from tieout.model.record import RunRecord
from tieout.types.tolerance import SEVERITY, Status


@dataclass
class Runs:
    records: list[RunRecord] = field(default_factory=list)
    earlier: list[RunRecord] = field(default_factory=list)  # of tables that were done already, and left alone
    waiting: list[str] = field(default_factory=list)  # parts that have not run

    @property
    def verdict(self) -> Status:
        statuses: list[Status] = [record.verdict for record in (*self.records, *self.earlier)]
        return max([*statuses, "error" if self.waiting else "pass"], key=SEVERITY.__getitem__)

    @property
    def ties_out(self) -> bool:
        return not self.waiting and all(record.ties_out for record in (*self.records, *self.earlier))

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        parts = [record.as_dict() for record in (*self.earlier, *self.records)]
        counts = [record.changes for record in self.records if record.changes]
        changes = asdict(sum(counts[1:], counts[0])) if counts else None
        return {"verdict": self.verdict, "changes": changes, "parts": parts, "waiting": self.waiting}
