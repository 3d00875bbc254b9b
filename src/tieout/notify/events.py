"""What happened to one table: the event, its error's label, and the fingerprint that identifies repeats."""

from dataclasses import dataclass
from typing import Any

from tieout.config.pipeline import Scheduled
from tieout.errors import ConfigError, ErrorKind
from tieout.history.alerts import PipelineTable, fingerprint
from tieout.model.record import Fault, RunRecord, new_run_id, now
from tieout.notify.channels.message import EventType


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


def mistake_record(settings: Scheduled, mistake: str) -> RunRecord:
    """Stands in for the run of a pipeline that a mistake keeps from starting."""
    fault = Fault.of(ConfigError(mistake), "settings")
    who: dict[str, Any] = {"owner": settings.owner, "tags": settings.tags, "dag_id": settings.name}
    return RunRecord(new_run_id(settings.name), settings.name, finished_at=now(), required=[], errors=[fault], **who)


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


@dataclass(frozen=True)
class FaultLabel:
    name: str  # as in the runbook's table
    advice: str
    infrastructure: bool = True


# The other kinds have no advice that holds in general.
LABELS = {
    ErrorKind.DISK_FULL: FaultLabel("disk full", "Free some space, then run it again."),
    ErrorKind.PERMISSION: FaultLabel("permission denied", "Check the connection's user, its password and its grants."),
    ErrorKind.LOCKED: FaultLabel("locked", "Find the session that holds the lock, then run it again."),
    ErrorKind.NETWORK: FaultLabel("network fault", "Check that the server is up and can be reached from the worker."),
    ErrorKind.TIMEOUT: FaultLabel("timeout", "See what held it up, or allow it more time."),
    ErrorKind.OUT_OF_MEMORY: FaultLabel("out of memory", "Give the worker more memory."),
    ErrorKind.OVERTAKEN: FaultLabel("overtaken", "Something else wrote these rows meanwhile. Run it again.", False),
    ErrorKind.TRANSIENT: FaultLabel("transient fault", "It may not happen again: run it once more."),
    ErrorKind.SETUP: FaultLabel("set-up mistake", "Correct it, then run it again.", infrastructure=False),
}


def label_of(record: RunRecord) -> FaultLabel | None:
    """The label of the error that stopped a run, if one did."""
    return LABELS.get(record.errors[-1].kind) if record.errors and record.verdict == "error" else None


def is_infrastructure(fault: Fault) -> bool:
    return fault.kind in LABELS and LABELS[fault.kind].infrastructure


def is_shared_outage(record: RunRecord) -> bool:
    """Whether a run stopped for a reason that can stop other pipelines too, such as a server that is down."""
    return bool(label_of(record) and is_infrastructure(record.errors[-1]) and record.errors[-1].place)
