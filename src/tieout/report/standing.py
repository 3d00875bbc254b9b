"""Which runs of a table still stand. A run that did not tie out stands until later ones have covered its rows."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, TypeAlias

from tieout.history import RunSummary
from tieout.model.period import Reads
from tieout.report.formatting import RANK, DisplayStatus, status_of

Span: TypeAlias = tuple[datetime, datetime]


class Standing(NamedTuple):
    status: DisplayStatus
    run: RunSummary  # that decides it
    others: list[RunSummary]  # that did not tie out and still stand, worst first


def is_troubled(run: RunSummary) -> bool:
    return run.accepted or run.verdict in ("fail", "error")


def read_as(runs: Iterable[RunSummary], reads: Reads | None) -> list[RunSummary]:
    """Older records that leave it in doubt are taken to have read what their pipeline `reads` now."""
    return [run.covering(reads) if reads and run.extent.may_be == reads else run for run in runs]


def replacements(newest_first: Sequence[RunSummary], asked: Iterable[RunSummary]) -> dict[str, RunSummary]:
    """For each of `asked` that no longer stands, the run of the same table that completed its replacement."""
    wanted, found = {run.id for run in asked}, {}
    # A failure stands in for an earlier one only while it stands itself: what settles it may cover fewer rows.
    later, reliable = list[RunSummary](), list[RunSummary]()
    for run in newest_first:
        if not wanted:
            break
        settled_by = _replacement(run, reversed(reliable)) if run.id in wanted or is_troubled(run) else None
        if settled_by and run.id in wanted:
            found[run.id] = _replacement(run, reversed(later)) or settled_by
        wanted.discard(run.id)
        later.append(run)
        if not settled_by or not is_troubled(run) or run.undoes:
            reliable.append(run)
    return found


def open_runs(newest_first: Sequence[RunSummary]) -> list[RunSummary]:
    """Those that did not tie out, and still stand."""
    troubled = [run for run in newest_first if is_troubled(run) and run.extent.rows != "none"]
    replaced = replacements(newest_first, troubled) if troubled else {}
    return [run for run in troubled if run.id not in replaced and not _repeated(run, newest_first)]


def seen_since(own: Sequence[RunSummary], still_open: Iterable[RunSummary]) -> list[RunSummary]:
    """The open runs that put differences among the rows of the `own` runs, or found them there."""
    seen = (
        run for run in still_open if not run.undoes and (run.accepted or (run.extent.verifies and _is_checked(run)))
    )
    return [run for run in seen if any(not _is_apart(one, run) for one in own)]


def reach_back(newest_first: Sequence[RunSummary], since: datetime) -> datetime | None:
    """From when a table's runs are needed to tell which stand, given all since `since` and the troubled ones before."""
    starts = (min(run.started_at, run.extent.start or since) for run in open_runs(newest_first))
    return min((start for start in starts if start < since), default=None)


def standing_of(
    own: Sequence[RunSummary], newest_first: Sequence[RunSummary], carried: Sequence[RunSummary] = ()
) -> Standing:
    """The worst of a day's `own` runs that stand among `newest_first`, and of those `carried` from earlier days."""
    replaced = replacements(newest_first, own)
    standing = [run for run in own if run.id not in replaced] or [replaced[run.id] for run in own[:1]]
    sound = [run for run in standing if not is_troubled(run)]
    statuses = {run.id: status_of(run) for run in (*standing, *carried)}
    for rerun in standing:
        if checked := _repeated(rerun, standing):
            del statuses[rerun.id]
            statuses[checked.id] = "warn" if checked in sound else statuses[checked.id]
    ranked = sorted({run.id: run for run in (*standing, *carried)}.values(), key=lambda run: RANK[status_of(run)])
    run = min((run for run in ranked if run.id in statuses), key=lambda run: RANK[statuses[run.id]])
    return Standing(statuses[run.id], run, [other for other in ranked if other is not run and is_troubled(other)])


def last_published(run: RunSummary, newest_first: Sequence[RunSummary]) -> RunSummary | None:
    """The run whose rows readers have, where `run` would have put its own."""
    return next((other for other in newest_first if other.published and not _is_apart(run, other)), None)


def _replacement(run: RunSummary, later_oldest_first: Iterable[RunSummary]) -> RunSummary | None:
    extent, unchecked = run.extent, []
    if extent.start and extent.end:  # a difference may be in the rows before the period, which were read again
        has_differences = is_troubled(run) and _is_checked(run)
        unchecked = [(extent.start - extent.lookback if has_differences else extent.start, extent.end)]
    for later in later_oldest_first:
        if extent.undone_by or later.extent.undoes == run.id:
            if later.extent.undoes == run.id:
                return later
        elif extent.rows == "none" or _can_replace(later, run):
            other = later.extent
            if extent.rows == "none" or other.rows == "all" or other.read_all or _has_swept(later, run):
                return later
            # A watermark moves only with a publish, so the next increment reads what an unpublished one left.
            if extent.rows == other.rows == "new" and (not run.accepted or extent.undoes):
                return later
            if extent.rows == other.rows == "period" and unchecked and other.start and other.end:
                unchecked = without(unchecked, other.start - other.lookback, other.end)
                if not unchecked:
                    return later
    return None


def _can_replace(later: RunSummary, run: RunSummary) -> bool:
    """Whether `later` says at least as much of the rows that both cover."""
    if later.extent.undone_by or later.extent.undoes or later.extent.rows == "none":
        return False
    if not _is_checked(later):
        return not _is_checked(run) and not run.extent.in_doubt
    if run.accepted and run.finished_at and later.started_at < run.finished_at:  # it was accepted after that run
        return False
    if later.verdict == "fail" and not later.published:  # it left the target as it was
        return not run.accepted and (later.extent.verifies or not (run.extent.verifies and is_troubled(run)))
    return True


def _is_checked(run: RunSummary) -> bool:
    return run.verdict != "error"


def _has_swept(later: RunSummary, run: RunSummary) -> bool:
    began = later.extent.round_began_at
    return bool(began and later.published and began > (run.finished_at or run.started_at))


def _repeated(rerun: RunSummary, newest_first: Sequence[RunSummary]) -> RunSummary | None:
    """The run before a rerun of the same period that met an error. That learnt nothing and changed nothing."""
    if status_of(rerun) != "error" or rerun.extent.in_doubt or rerun.published:
        return None
    period = (rerun.extent.start, rerun.extent.end)
    same = (run for run in newest_first if (run.extent.start, run.extent.end) == period)
    if rerun.extent.rows != "period":  # a run for one chosen day did not load what an increment was to
        same = (run for run in same if run.extent.rows != "period" or run.extent.read_all)
    return next((run for run in same if run.started_at < rerun.started_at and _is_checked(run)), None)


def _is_apart(one: RunSummary, other: RunSummary) -> bool:
    a, b = one.extent, other.extent
    if a.rows == b.rows == "period" and not b.read_all and a.start and a.end and b.start and b.end:
        return a.end <= b.start - b.lookback or b.end <= a.start
    return False


def without(spans: list[Span], start: datetime, end: datetime) -> list[Span]:
    pieces = (piece for low, high in spans for piece in ((low, min(high, start)), (max(low, end), high)))
    return [(low, high) for low, high in pieces if low < high]
