"""The life of a run record. Nothing else changes one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from tieout.config.pipeline import RECONCILE
from tieout.errors import ConfigError, TieoutError
from tieout.model.check import GUARD, MEASURED, Check
from tieout.model.job import TableJob
from tieout.model.record import (
    PUBLISH,
    STAGE,
    Acceptance,
    Fault,
    RangeResult,
    RunRecord,
    Split,
    StageResult,
    new_run_id,
    now,
)

if TYPE_CHECKING:
    from tieout.history import History

log = logging.getLogger("tieout")


class Origin(NamedTuple):
    """What started a run."""

    plan_id: str | None = None
    dag_id: str | None = None
    dag_run_id: str | None = None
    log_url: str | None = None


def new_record(job: TableJob, origin: Origin) -> RunRecord:
    pipeline, (source, target) = job.pipeline, job.route
    return RunRecord(
        new_run_id(pipeline.name),
        pipeline.name,
        job.part,
        pipeline.owner,
        pipeline.tags,
        pipeline.mode,
        source,
        target,
        day=job.period.business_day,
        period=job.period,
        windowed=bool(pipeline.window or pipeline.incremental or pipeline.target.partition),
        required=pipeline.required_steps,
        reads=job.reads,
        lookback=job.lookback,
        repair=job.repair,
        **origin._asdict(),
    )


@contextmanager
def masking(is_masked: bool) -> Iterator[None]:
    """With masks, no error leaves here with text that could quote a row."""
    try:
        yield
    except Exception as error:
        if not is_masked:
            raise
        if isinstance(error, TieoutError):
            raise error.masked() from None
        message = f"Unexpected {type(error).__name__}, whose text is left out as it may quote a masked value."
        raise TieoutError(message, summary=message) from None


class Recorder:
    """Holds one record, and keeps the history store's copy in step with it.

    A change takes effect in `record` at once, and is applied to the stored copy under its lock, because other workers
    change that too. If the store cannot be reached the change waits for the next save, and `record` stays true.
    """

    def __init__(
        self, record: RunRecord, history: "History | None", is_stored: bool = True, log_url: str | None = None
    ) -> None:
        self.record, self._history, self._is_stored, self._log_url = record, history, is_stored, log_url
        self._unsaved: list[Callable[[RunRecord], RunRecord]] = []

    @classmethod
    def open(cls, history: "History", run_id: str, log_url: str | None = None) -> Self:
        return cls(history.get(run_id), history, log_url=log_url)

    def save(self) -> None:
        def apply(record: RunRecord) -> RunRecord:
            for change in self._unsaved:
                record = change(record)
            return record

        if self._history and not self._is_stored:
            self._history.add(self.record)
        elif self._history and self._unsaved:
            self.record = self._history.update(self.record.id, apply)
        self._is_stored, self._unsaved = True, []

    @contextmanager
    def step(self, name: str, is_masked: bool = False, seconds_before: float = 0) -> Iterator[None]:
        """Times a step, keeps its error and saves. A step that runs again starts clean."""
        started, faults = perf_counter() - seconds_before, []
        try:
            with masking(is_masked):
                yield
        except BaseException as error:
            faults.append(Fault.of(error, name))
            raise
        finally:
            seconds = {name: round(perf_counter() - started, 3)}
            self._change(lambda record: self._ended(record, name, seconds, faults))
            with suppress(*[TieoutError] * bool(faults)):  # the step's own error comes first
                self.save()

    def _ended(self, record: RunRecord, step: str, seconds: dict[str, float], faults: list[Fault]) -> RunRecord:
        is_check = step in record.required
        errors = [fault for fault in record.errors if fault.step != step and not (is_check and fault.step == PUBLISH)]
        return replace(
            record,
            seconds=record.seconds | seconds,
            errors=errors + faults,
            done=[name for name in record.done if name != step] + [step] * (is_check and not faults),
            finished_at=None,
            # Checks run side by side, and the link should lead to the one that found something.
            log_url=record.log_url if is_check and not faults else self._log_url or record.log_url,
        )

    def staged(self, result: StageResult, settings_hash: str | None = None) -> None:
        """Whatever was judged before says nothing of these rows."""
        measured = {field.name: getattr(result, field.name) for field in fields(StageResult)}
        self._set(**measured, settings_hash=settings_hash, done=[], data_docs={}, errors=[], finished_at=None)

    def judged(
        self, step: str, checks: Sequence[Check], sql: str | None = None, data_docs: dict[str, str] | None = None
    ) -> None:
        """These take the place of the step's earlier results."""

        def change(record: RunRecord) -> RunRecord:
            again = {(check.name, check.part) for check in checks if check.name not in MEASURED}
            kept = [check for check in record.checks if (check.name, check.part) not in again]
            others = [check for check in kept if check.name not in MEASURED]
            found_something = any(check.status != "pass" for check in checks)
            return replace(
                record,
                checks=[*checks, *others] if step == RECONCILE else [*kept, *checks],
                sql=record.sql | ({step: sql} if sql else {}),
                data_docs=record.data_docs | {suite: page for suite, page in (data_docs or {}).items() if page},
                log_url=(found_something and self._log_url) or record.log_url,
            )

        self._change(change)

    def split(self, split: Split) -> None:
        self._set(split=split)

    def range_ended(self, index: int, result: RangeResult | None, is_lost: bool = False) -> RangeResult | None:
        """Keeps a range's result, or with None forgets it. Gives the result that this makes spare.

        A worker that was given up for dead may still finish. Of two tries at once, the first to succeed stands.
        """
        spare: list[RangeResult | None] = []

        def change(record: RunRecord) -> RunRecord:
            assert record.split
            staged = dict(record.split.staged)
            other = staged.pop(index, None)
            if record.published or (result and other and not other.errors):
                spare.append(result)
                return record
            spare.append(other)
            staged |= {index: result} if result else {}
            return replace(record, split=replace(record.split, staged=staged, is_lost=record.split.is_lost or is_lost))

        self._change(change)
        self.save()
        return spare[-1]

    def begin_publishing(self, acceptance: Acceptance | None) -> None:
        """Stored before the commit, so that a record never says "not published" of rows that readers see."""
        self._set(publishing=True, accepting=acceptance)
        self.save()

    def end_publishing(self, published: bool) -> None:
        """With what the target said."""
        accepted = self.record.accepting if published else None
        self._set(publishing=False, published=published, accepting=None, accepted=accepted)

    def refused(self, *refusals: Check) -> None:
        """The guards that stand against publishing now."""
        self._change(lambda record: replace(record, checks=[*(c for c in record.checks if c.name != GUARD), *refusals]))

    def discarded(self) -> None:
        self._set(staging=None)

    def undone(self, by: str) -> None:
        self._set(undone_by=by)
        self.save()

    def keep_diff_files(self, paths: Sequence[str]) -> None:
        self._set(diff_files=tuple(paths))

    def finish(self) -> None:
        """Never raises: the data's fate is settled, and `record` has it."""
        self._set(finished_at=now())
        try:
            self.save()
        except TieoutError as error:
            log.warning("Run %s was not recorded. %s", self.record.id, error)
            unrecorded = Check("history", status="warn", summary=f"this run was not recorded. {error.summary}")
            self.record = replace(self.record, checks=[*self.record.checks, unrecorded])

    def close_abandoned(self, fault: Fault, log_url: str | None, has_failed: bool) -> None:
        """Ends a record that its run left open. `fault` is added unless the record has an end of its own."""

        def change(record: RunRecord) -> RunRecord:
            explained = record.errors or any(check.status in ("fail", "error") for check in record.checks)
            complete = record.published or (record.mode == "verify" and not record.pending and not has_failed)
            if explained or complete:
                return replace(record, finished_at=now())
            # A step that runs again removes its own fault, so clearing the task in Airflow lets the run go on.
            step = next(iter(record.pending), PUBLISH) if record.seconds else STAGE
            errors = [replace(fault, step=step)]
            return replace(record, errors=errors, log_url=log_url or record.log_url, finished_at=now())

        self._change(change)
        self.save()

    def refuse_if_published(self, advice: str) -> None:
        if self.record.published:
            raise ConfigError(f"Run {self.record.id} is published. {advice}".strip())

    def _set(self, **values: Any) -> None:
        self._change(lambda record: replace(record, **values))

    def _change(self, change: Callable[[RunRecord], RunRecord]) -> None:
        self.record = change(self.record)
        self._unsaved.append(change)
