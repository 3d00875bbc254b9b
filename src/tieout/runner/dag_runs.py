"""When a DAG run or a task ends: close the records that it left open, or make one that stands in, and alert."""

from contextlib import suppress
from dataclasses import dataclass, replace

from tieout.config.connections import Connections, Lookup
from tieout.config.pipeline import Scheduled
from tieout.config.project import Project
from tieout.errors import ErrorKind, TieoutError, kind_of
from tieout.history import History
from tieout.model.record import Fault, RunRecord, new_run_id, now
from tieout.notify import announce, in_words, never_raising
from tieout.notify.events import mistake_record
from tieout.report.pages import write_run_page
from tieout.runner.recorder import Origin, Recorder, log


@dataclass(frozen=True)
class Callback:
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
    dag_reports_too: bool = False  # so a task only records, and the DAG's callback sends one alert for all


def on_callback(project: Project, callback: Callback, lookup: Lookup) -> None:
    """Bring the DAG run's records up to date, and alert about them. Never raises."""
    with never_raising():
        try:
            history = History(project.history_url)
            stored = _newest(history.of_dag_run(callback.dag_id, callback.dag_run_id))
            settled = [_settled(project, history, record, lookup) for record in stored]
            records = (_of_dag if callback.of_dag else _of_task)(history, settled, callback)
            for record in (one for one in records if one not in stored and (callback.failed or not one.is_stand_in)):
                _write_page(project, record)
        except TieoutError as error:
            log.warning("%s", in_words(error))
            records = [_stand_in(callback, None if callback.of_dag else callback.task_id)]
        if records and not callback.dag_reports_too:
            whole = {callback.dag_id, *(one.pipeline for one in records if one.pipeline)} if callback.of_dag else set()
            announce(project, records, lookup, whole=whole)


def record_mistake(project: Project, settings: Scheduled, mistake: str, origin: Origin) -> RunRecord:
    """A record for a pipeline that could not start, which the DAG run's callback then alerts about."""
    record = _stored(History(project.history_url), replace(mistake_record(settings, mistake), **origin._asdict()))
    _write_page(project, record)
    return record


def _newest(records: list[RunRecord]) -> list[RunRecord]:
    """Each table's newest record, since a retried task leaves one for each try."""
    return list({(one.pipeline, one.part, one.is_stand_in): one for one in reversed(records)}.values())


def _of_dag(history: History, stored: list[RunRecord], callback: Callback) -> list[RunRecord]:
    records = [_finished(history, one, callback) for one in stored if not one.is_stand_in]
    if not callback.failed:
        return records or [_stand_in(callback, None)]
    # A stand-in is out of date once the tasks were cleared and have left a record of their own.
    tables = {(one.pipeline, one.part) for one in records}
    records += [one for one in stored if one.is_stand_in and (one.pipeline, one.part) not in tables]
    if all(one.verdict in ("pass", "warn") for one in records):
        part = (callback.task_id or "DAG") if (callback.dag_id, None) in tables else None
        records.append(_stored(history, _stand_in(callback, part)))
    return records


def _of_task(history: History, stored: list[RunRecord], callback: Callback) -> list[RunRecord]:
    page = (callback.log_url or "").partition("?")[0]
    here = [one for one in stored if page and (one.log_url or "").partition("?")[0] == page]
    own = [one for one in here if not one.is_stand_in]
    if not callback.failed:
        return [one for one in own if one.finished_at] if own else [_stand_in(callback, callback.task_id)]
    if troubled := [one for one in own if one.errors or one.verdict == "fail"]:
        return troubled
    if not own and (mistakes := [one for one in here if any(fault.setup for fault in one.errors)]):
        return mistakes
    if unfinished := [one for one in own if not one.finished_at]:
        return [_finished(history, one, callback) for one in unfinished]
    # Checks run side by side, so a record may carry the log of another task.
    troubled = [one for one in stored if not one.is_stand_in and (one.errors or one.verdict == "fail")]
    if troubled and callback.is_tieouts:
        return troubled
    return [_stored(history, _stand_in(callback, callback.task_id))]


def _settled(project: Project, history: History, record: RunRecord, lookup: Lookup) -> RunRecord:
    if not record.publishing:
        return record
    from tieout.runner.publishing import settle, target_of  # loads the engines, which most callbacks do not need

    recorder = Recorder(record, history)
    with suppress(TieoutError):
        settle(recorder, target_of(project, record, Connections(project.root, lookup)))
    return recorder.record


def _finished(history: History, record: RunRecord, callback: Callback) -> RunRecord:
    recorder = Recorder(record, history)
    if not record.finished_at:
        recorder.close_abandoned(_what_happened(callback), callback.log_url, callback.failed)
    return recorder.record


def _stored(history: History, record: RunRecord) -> RunRecord:
    Recorder(record, history, is_stored=False).save()
    return record


def _stand_in(callback: Callback, part: str | None) -> RunRecord:
    """A placeholder record for a DAG or task that left none. A success's is never stored: nothing was checked."""
    return RunRecord(
        new_run_id(callback.dag_id),
        pipeline=callback.dag_id,
        part=part,
        owner=callback.owner,
        tags=callback.tags,
        dag_id=callback.dag_id,
        dag_run_id=callback.dag_run_id,
        log_url=callback.log_url,
        finished_at=now(),
        required=[],
        errors=[_what_happened(callback)] if callback.failed else [],
    )


def _what_happened(callback: Callback) -> Fault:
    """The text of somebody else's exception may hold a secret or a row, so only its class and kind are kept."""
    task, kind = f"the task {callback.task_id}" if callback.task_id else "a task", ErrorKind.OTHER
    if not callback.failed:
        summary = words = "the DAG run ended before this run did. Was a task skipped, or marked as successful?"
    elif callback.timed_out:
        summary, kind = (words := "the DAG run timed out."), ErrorKind.TIMEOUT
    elif isinstance(callback.exception, BaseException):
        summary, kind = type(callback.exception).__name__, kind_of(callback.exception)
        words = f"{task} failed: {summary}."
    else:
        summary = words = f"{task} failed or was killed. Its log has the reason."
    return Fault("airflow", f"In Airflow, {words}", kind=kind, summary=summary, from_airflow=True)


def _write_page(project: Project, record: RunRecord) -> None:
    """Write the run's page, which the alert and the nightly report link to."""
    try:
        write_run_page(project, record)
    except Exception as error:  # a page must not cost the alert
        log.warning("The run's page was not written: %s", in_words(error))
