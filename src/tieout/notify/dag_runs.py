"""From the end of a DAG run or a task to records: those that Tieout's tasks stored, or else one that stands in."""

from dataclasses import dataclass

from tieout.config.connections import Lookup
from tieout.config.project import Project
from tieout.errors import ErrorKind, TieoutError, kind_of
from tieout.history import History
from tieout.model.record import Fault, RunRecord, new_run_id, now
from tieout.notify.delivery import in_words, log
from tieout.notify.dispatch import announce, never_raising
from tieout.report.pages import write_run_page

IN_AIRFLOW = "In Airflow, "


@dataclass(frozen=True)
class Ending:
    """What Airflow tells a callback."""

    dag_id: str
    dag_run_id: str
    failed: bool
    of_dag: bool = True  # and not of one task
    timed_out: bool = False
    task_id: str | None = None  # for a DAG, the task that Airflow holds responsible
    log_url: str | None = None
    exception: object = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    is_tieouts: bool = False  # the task is one of Tieout's own
    dag_reports_too: bool = False  # so a task only records, and all its fellows make one message


def report_ending(project: Project, ending: Ending, lookup: Lookup) -> None:
    """Never raises."""
    with never_raising():
        try:
            history = History(project.history_url)
            stored = _newest(history.of_dag_run(ending.dag_id, ending.dag_run_id))
            records = (_of_dag if ending.of_dag else _of_task)(history, stored, ending)
            for record in (one for one in records if one not in stored and (ending.failed or not one.is_stand_in)):
                _write_page(project, record)
        except TieoutError as error:
            log.warning("%s", in_words(error))
            records = [_stand_in(ending, None if ending.of_dag else ending.task_id)]
        if records and not ending.dag_reports_too:
            whole = {ending.dag_id, *(one.pipeline for one in records if one.pipeline)} if ending.of_dag else set()
            announce(project, records, lookup, whole=whole)


def _newest(records: list[RunRecord]) -> list[RunRecord]:
    """A task that was tried again left an earlier record."""
    return list({(one.pipeline, one.part, one.is_stand_in): one for one in reversed(records)}.values())


def _of_dag(history: History, stored: list[RunRecord], ending: Ending) -> list[RunRecord]:
    records = [_finished(history, one, ending) for one in stored if not one.is_stand_in]
    if not ending.failed:
        return records or [_stand_in(ending, None)]
    # A stand-in is out of date once the tasks were cleared and have left a record of their own.
    tables = {(one.pipeline, one.part) for one in records}
    records += [one for one in stored if one.is_stand_in and (one.pipeline, one.part) not in tables]
    if all(one.verdict in ("pass", "warn") for one in records):
        records.append(_stand_in(ending, (ending.task_id or "DAG") if (ending.dag_id, None) in tables else None))
        history.add(records[-1])
    return records


def _of_task(history: History, stored: list[RunRecord], ending: Ending) -> list[RunRecord]:
    page = (ending.log_url or "").partition("?")[0]
    own = [one for one in stored if not one.is_stand_in and page and (one.log_url or "").partition("?")[0] == page]
    if not ending.failed:
        return [one for one in own if one.finished_at] if own else [_stand_in(ending, ending.task_id)]
    if troubled := [one for one in own if one.errors or one.verdict == "fail"]:
        return troubled
    if unfinished := [one for one in own if not one.finished_at]:
        return [_finished(history, one, ending) for one in unfinished]
    # Checks run side by side, so a record may carry the log of a fellow task.
    troubled = [one for one in stored if not one.is_stand_in and (one.errors or one.verdict == "fail")]
    if troubled and ending.is_tieouts:
        return troubled
    history.add(record := _stand_in(ending, ending.task_id))
    return [record]


def _finished(history: History, record: RunRecord, ending: Ending) -> RunRecord:
    if record.finished_at:
        return record
    with history.edit(record.id) as record:
        explained = record.errors or any(check.status in ("fail", "error") for check in record.checks)
        complete = record.published or (record.mode == "verify" and not record.pending and not ending.failed)
        if not explained and not complete:
            record.errors.append(_fault(_step_reached(record), ending))
            record.log_url = ending.log_url or record.log_url
        record.finished_at = now()
    return record


def _stand_in(ending: Ending, part: str | None) -> RunRecord:
    """One for a success is never stored, because nothing was shown to tie out."""
    return RunRecord(
        new_run_id(ending.dag_id),
        pipeline=ending.dag_id,
        part=part,
        owner=ending.owner,
        tags=ending.tags,
        dag_id=ending.dag_id,
        dag_run_id=ending.dag_run_id,
        log_url=ending.log_url,
        finished_at=now(),
        required=[],
        errors=[_fault("airflow", ending)] if ending.failed else [],
    )


def _step_reached(record: RunRecord) -> str:
    """A step that runs again removes its own fault, so clearing the task in Airflow lets the run go on."""
    return "stage" if not record.seconds else next(iter(record.pending), "publish")


def _what_happened(ending: Ending) -> str:
    """The text of somebody else's exception may hold a secret or a row, so only its type and kind are kept."""
    if not ending.failed:
        return f"{IN_AIRFLOW}the DAG run ended before this run did. Was a task skipped, or marked as successful?"
    if ending.timed_out:
        return f"{IN_AIRFLOW}the DAG run timed out."
    subject = IN_AIRFLOW + (f"the task {ending.task_id}" if ending.task_id else "a task")
    if not isinstance(ending.exception, BaseException):
        return f"{subject} failed or was killed. Its log has the reason."
    return f"{subject} failed: {type(ending.exception).__name__}."


def _fault(step: str, ending: Ending) -> Fault:
    kind, summary = ErrorKind.TIMEOUT if ending.timed_out else ErrorKind.OTHER, "stopped in Airflow"
    if isinstance(ending.exception, BaseException):
        kind, summary = kind_of(ending.exception), type(ending.exception).__name__
    return Fault(step, _what_happened(ending), kind=kind, summary=summary, from_airflow=True)


def _write_page(project: Project, record: RunRecord) -> None:
    """The alert and the nightly report link to it."""
    try:
        write_run_page(project, record)
    except Exception as error:  # a page must not cost the alert
        log.warning("The run's page was not written: %s", in_words(error))
