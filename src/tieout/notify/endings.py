"""The alerts that the end of a run raises."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from tieout.config.connections import Lookup, outside_a_task
from tieout.config.project import Project
from tieout.model.record import RunRecord
from tieout.notify.background import roughly
from tieout.notify.dispatch import Dispatch, never_raising
from tieout.notify.news import News, of_ended_run

# Three seconds in place of one is not worth a message.
_LEAST_DELAY = 60


def announce(
    project: Project,
    records: Sequence[RunRecord],
    lookup: Lookup = outside_a_task,
    *,
    whole: Collection[str] | None = None,
) -> None:
    """Alert about the records of one run, and send what still waits from earlier. Never raises.

    `whole` names the pipelines that these records cover entirely: by default, all of theirs. A table that was
    published by hand speaks only for itself.
    """
    with never_raising():
        dispatch = Dispatch(project, lookup)
        news = [of_ended_run(record) for record in records]
        if whole is None:
            whole = {one.pipeline for one in news if not one.record.accepted}
        dispatch.tell([*news, *filter(None, (_slow(dispatch, record) for record in records))], whole)


def _slow(dispatch: Dispatch, record: RunRecord) -> News | None:
    seconds = sum(record.seconds.values())
    if not record.ties_out or seconds < _LEAST_DELAY or (usual := dispatch.background.usual_seconds(record)) is None:
        return None
    if seconds < max(usual * dispatch.settings.slow_factor, usual + _LEAST_DELAY):
        return None
    step = max(record.seconds, key=record.seconds.__getitem__)
    took, usually, longest = (roughly(timedelta(seconds=span)) for span in (seconds, usual, record.seconds[step]))
    return News("slow", record, detail=f"It took {took}, and usually takes {usually}. Longest step: {step}, {longest}.")
