"""What a run found and what readers have, in words for someone who does not run the pipelines. None quotes a row."""

from tieout.config.pipeline import DEFAULT_CHECK, RECONCILE, SqlCheck, suite_step
from tieout.errors import ErrorKind
from tieout.history import RunSummary
from tieout.model import wording
from tieout.model.check import GUARD, Check
from tieout.model.record import LISTING, PUBLISH, STAGE, Fault, RunRecord
from tieout.report import formatting
from tieout.types.tolerance import SEVERITY

MAX_FINDINGS = 20
_ROW_COUNT_STEP = SqlCheck(name=DEFAULT_CHECK).step
_ACTIVITIES = {
    STAGE: "reading and comparing the rows",
    RECONCILE: "judging the figures",
    _ROW_COUNT_STEP: "the target database's own row count",
    PUBLISH: "publishing",
    LISTING: "listing the tables",
    "afterwards": "drawing the dashboard or removing old files",
    "airflow": "the job in Airflow",
}
_REASONS = {
    ErrorKind.SETUP: "a setting is wrong, or something that it names does not exist",
    ErrorKind.PERMISSION: "access was refused",
    ErrorKind.NETWORK: "a server could not be reached",
    ErrorKind.TIMEOUT: "it took too long",
    ErrorKind.LOCKED: "other work had locked the data",
    ErrorKind.DISK_FULL: "a disk was full",
    ErrorKind.OUT_OF_MEMORY: "the machine ran out of memory",
    ErrorKind.TRANSIENT: "a server had a temporary problem",
    ErrorKind.OVERTAKEN: "something else changed the table meanwhile",
    ErrorKind.INTERRUPTED: "it was interrupted",
    ErrorKind.DATA: "a value could not be read or stored",
}


def activity(step: str) -> str:
    named = ((_ROW_COUNT_STEP.removesuffix(DEFAULT_CHECK), "the SQL check"), (suite_step(""), "the suite"))
    prefixed = (f"{words} {step.removeprefix(prefix)}" for prefix, words in named if step.startswith(prefix))
    return _ACTIVITIES.get(step) or next(prefixed, step)


def fault(found: Fault) -> str:
    """Its message is for the run's page, as a server's words can quote a value."""
    reason = _REASONS.get(ErrorKind.TRANSIENT if found.transient and found.kind not in _REASONS else found.kind)
    return f"{activity(found.step)} stopped{f', because {reason}' if reason else ' with an error'}"


def findings(run: RunRecord) -> list[str]:
    found = [f"accepted by {run.accepted.by}: {run.accepted.reason}"] if run.accepted and not run.undoes else []
    found += map(fault, run.errors)
    if formatting.status_of(run) == "unfinished" and not run.errors:
        found.append("it has begun and not ended: it is still running, or it was killed")
    raised = sorted((check for check in run.checks if check.status != "pass"), key=lambda one: -SEVERITY[one.status])
    if any(check.name == "row_count" for check in raised):  # which says the same, with its figures
        raised = [check for check in raised if (check.name, check.part) != ("sql", DEFAULT_CHECK)]
    if run.finished_at or run.done:  # until then, its checks only wait to be judged
        judged = [check for check in raised if check.status != "error" or check.summary or RECONCILE in run.done]
        found += [
            _finding(check) + " (only a warning)" * (check.status == "warn" != judged[0].status)
            for check in judged[:MAX_FINDINGS]
        ]
        found += [f"and {wording.counted(len(judged) - MAX_FINDINGS, 'more check')}"] * (len(judged) > MAX_FINDINGS)
    return found


def _finding(check: Check) -> str:
    if check.name == "expectation" and check.summary:
        subject = f"{check.column}: " if check.column and check.column not in check.summary.split() else ""
        return f"{subject}{check.summary} (suite {check.part})"
    return f"publishing was refused: {check.summary}" if check.name == GUARD else wording.finding(check)


def outcome(run: RunRecord, published: RunSummary | None, zone: str | None = None) -> str:
    """What readers have now, given that `run` still stands. `published` last put rows where it would have."""
    if run.undoes:
        by = f" by {run.accepted.by}" if run.accepted else ""
        return f"A publish was taken back{by}, so readers have the older rows. Undoing it: {changes(run)}."
    if not run.required:
        return ""
    if run.mode == "verify":
        return (
            "Readers see these differences now. Nothing was moved." if run.verdict == "fail" else "Nothing was moved."
        )
    if run.published:
        return wording.outcome(run) + " The differences stand until a run covers those rows and ties out." * bool(
            run.accepted
        )
    if run.publishing or not published:
        return wording.outcome(run)
    if run.reads in ("all", "new") and published.extent.rows == "period" and not published.extent.read_all:
        return f"This run changed nothing, so readers lack its rows. The last publish was of {published.day} alone."
    state = "by hand at {}, which did not tie out" if published.accepted else "at {}, which tied out then"
    at = formatting.moment(published.finished_at or published.started_at, zone)
    return f"This run changed nothing. Readers have the rows that were published {state.format(at)}."


def changes(run: RunRecord) -> str:
    return wording.changes(run.changes) if run.changes else "no count was kept"


def still_open(run: RunRecord) -> str:
    """One line on a run that stands beside the one that decides a table's standing."""
    differing = [wording.differences(run.rows)] if run.rows.missing or run.rows.extra or run.rows.changed else []
    if run.undoes:
        return "readers have the older rows"
    return "; ".join([*differing, *findings(run)[: 1 if run.accepted or not differing else 0]])
