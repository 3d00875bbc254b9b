"""One thing that has happened to one table, and the reason by which it is told from other things."""

from dataclasses import dataclass
from typing import TypeAlias

from tieout.history.alerts import fingerprint
from tieout.model.record import RunRecord
from tieout.notify.faults import diagnose
from tieout.notify.message import Event

Table: TypeAlias = tuple[str, str | None]  # pipeline and part


@dataclass(frozen=True)
class News:
    event: Event
    record: RunRecord
    reason: str = ""
    detail: str = ""  # for a late or a slow run

    @property
    def pipeline(self) -> str:
        return (self.record.pipeline or self.record.target)[:250]

    @property
    def table(self) -> Table:
        return self.pipeline, self.record.part

    @property
    def owners(self) -> tuple[str, ...]:
        """Airflow joins the owners of a DAG's tasks with commas."""
        return tuple(name.strip() for name in (self.record.owner or "").split(","))


def is_stand_in(record: RunRecord) -> bool:
    """It stands for a DAG run or a task in which Tieout checked nothing."""
    return not record.required and not record.checks and record.dag_id is not None


def is_shared(record: RunRecord) -> bool:
    """It stopped for a reason that can stop other pipelines too, such as a server that is down."""
    if record.verdict != "error" or not record.errors:
        return False
    found = diagnose(record.errors[-1], record)
    return found.kind.infrastructure and bool(found.place)


def of_ended_run(record: RunRecord) -> News:
    if record.verdict == "pass":
        return News("success", record)
    return News("warning" if record.verdict == "warn" else "failure", record, _reason(record))


def _reason(record: RunRecord) -> str:
    """Figures are left out: the same checks failing by a different amount are the same failure."""
    diagnoses = [diagnose(fault, record) for fault in record.errors]
    if is_shared(record):
        return fingerprint(diagnoses[-1].kind.name, diagnoses[-1].place)
    if is_stand_in(record):
        # Without the task's name, so that fifty tasks with one error are one incident.
        return fingerprint(record.pipeline, [found.words.partition(": ")[2] or found.words for found in diagnoses])
    worst = ("warn",) if record.verdict == "warn" else ("fail", "error")
    checks = {(check.name, check.column or "", check.part or "") for check in record.checks if check.status in worst}
    errors = {(found.kind.name, found.words) for found in diagnoses}
    accepted = record.id if record.accepted else None
    return fingerprint(record.pipeline or record.target, record.part, sorted(checks), sorted(errors), accepted)
