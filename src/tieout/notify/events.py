"""What happened to one table, and the fingerprint by which repeats of one problem are recognised."""

from dataclasses import dataclass

from tieout.history.alerts import PipelineTable, fingerprint
from tieout.model.record import RunRecord
from tieout.notify.channels.message import EventType
from tieout.notify.faults import LABELS, is_infrastructure, is_shared_outage


@dataclass(frozen=True)
class AlertEvent:
    type: EventType
    record: RunRecord
    reason: str = ""  # a fingerprint: events with the same one are the same problem
    detail: str = ""  # for a late or a slow run

    @property
    def pipeline(self) -> str:
        return (self.record.pipeline or self.record.target)[:250]

    @property
    def table(self) -> PipelineTable:
        return self.pipeline, self.record.part

    @property
    def owners(self) -> tuple[str, ...]:
        """Airflow joins the owners of a DAG's tasks with commas."""
        return tuple(name.strip() for name in (self.record.owner or "").split(","))


def event_of(record: RunRecord) -> AlertEvent:
    """The event that the end of a run raises."""
    if record.verdict == "pass":
        return AlertEvent("success", record)
    return AlertEvent("warning" if record.verdict == "warn" else "failure", record, _reason(record))


def _reason(record: RunRecord) -> str:
    """Fingerprint a failure without its figures: the same checks failing by another amount are the same failure."""
    if is_shared_outage(record):
        return fingerprint(LABELS[record.errors[-1].kind].name, record.errors[-1].place)
    if record.is_stand_in:
        # A summary does not name the task, so fifty tasks with one error are one incident.
        return fingerprint(record.pipeline, [fault.summary for fault in record.errors])
    worst = ("warn",) if record.verdict == "warn" else ("fail", "error")
    checks = {(check.name, check.column or "", check.part or "") for check in record.checks if check.status in worst}
    # The text of an infrastructure fault can hold a process id or a temporary path, which differs on every run.
    errors = {(fault.kind.value, fault.place if is_infrastructure(fault) else fault.summary) for fault in record.errors}
    accepted = record.id if record.accepted else None
    return fingerprint(record.pipeline or record.target, record.part, sorted(checks), sorted(errors), accepted)
