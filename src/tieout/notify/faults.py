"""How an alert presents each kind of error."""

from dataclasses import dataclass

from tieout.errors import ErrorKind
from tieout.model.record import Fault, RunRecord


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


def fault_line(fault: Fault, row_values: bool) -> str:
    if fault.from_airflow:
        return fault.message
    return f"{fault.step}: {fault.message if row_values else fault.summary}"
