"""What earlier runs add to an alert: the age of the target's data, days left unpublished, and the usual duration."""

from contextlib import suppress
from datetime import date
from functools import cached_property
from statistics import median

from tieout.config.project import Project
from tieout.errors import TieoutError
from tieout.history import History, RunSummary
from tieout.model.record import RunRecord, now
from tieout.notify.channels.message import rough_duration

_RUNS_READ = 200
_FEWEST_FOR_MEDIAN = 5
_MOST_FOR_MEDIAN = 20


class PastRuns:
    """Without a history store every answer is empty, and the alert goes out without these lines."""

    def __init__(self, project: Project, history: History | None) -> None:
        self._project = project
        self._history = history
        self._runs: dict[tuple[str, str | None], list[RunSummary]] = {}

    @cached_property
    def pipelines(self) -> set[str]:
        return {path.stem for path in self._project.pipeline_files()}

    def data_age(self, record: RunRecord) -> str:
        last = None
        if self._history and record.pipeline:
            with suppress(TieoutError):
                last = self._history.last_published(record.pipeline, record.part)
        if last is None:
            return ""
        return f"Its data is {rough_duration(now() - last.started_at)} old (read {last.started_at:%Y-%m-%d %H:%M} UTC)."

    def is_by_day(self, record: RunRecord) -> bool:
        """Whether a run loads only its own day. An incremental run also loads what earlier runs left."""
        if not record.windowed or not record.day:
            return False
        try:
            return not self._project.pipeline(record.pipeline or "").incremental
        except TieoutError:
            return True

    def unpublished_days(self, record: RunRecord) -> list[date]:
        """Earlier days that ran and were never published. A good run of today's window does not load them."""
        if not self.is_by_day(record) or record.mode == "verify":
            return []
        earlier = self._earlier(record)
        days = {run.day for run in earlier if run.day and run.finished_at}
        return sorted(days - {run.day for run in earlier if run.published} - {record.day})

    def usual_seconds(self, record: RunRecord) -> float | None:
        good = [run.seconds for run in self._earlier(record) if run.verdict in ("pass", "warn") and run.finished_at]
        return median(good[:_MOST_FOR_MEDIAN]) if len(good) >= _FEWEST_FOR_MEDIAN else None

    def _earlier(self, record: RunRecord) -> list[RunSummary]:
        if not self._history or not record.pipeline:
            return []
        table = (record.pipeline, record.part)
        if table not in self._runs:
            try:
                self._runs[table] = self._history.summaries(*table, limit=_RUNS_READ)
            except TieoutError:
                self._history = None
                return []
        return [run for run in self._runs[table] if run.part == record.part and run.id != record.id]
