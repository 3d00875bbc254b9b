"""Publishing runs that tie out, or that a person accepts. What their records say of it comes from the target."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import get_args

from tieout.config.address import Address, is_url, without_secrets
from tieout.config.connections import Connections
from tieout.config.pipeline import Guard
from tieout.config.project import Project
from tieout.errors import OvertakenError, RefusedError, TieoutError
from tieout.model.check import GUARD, Check
from tieout.model.record import PUBLISH, Acceptance, RunRecord
from tieout.model.staging import Staging
from tieout.runner.recorder import Recorder
from tieout.steps.publish import publish, was_published


def publish_checked(
    recorders: Sequence[Recorder], target: Address, is_masked: bool, absent: Sequence[str] = ()
) -> None:
    """One table, or a group that foreign keys link: all of them if all tie out, and otherwise none.

    `absent` names tables of the group that have no record.
    """
    waiting = [recorder for recorder in recorders if not recorder.record.published]
    ready = [recorder for recorder in waiting if _is_ready(recorder.record)]
    if failing := [*absent, *(recorder.record.part or "" for recorder in waiting if recorder not in ready)]:
        for recorder in ready:
            recorder.refused(_held_back(failing[0]))
    elif ready:
        for recorder in ready:
            recorder.refused()
        _commit(ready, target, is_masked)


def publish_accepted(recorder: Recorder, target: Address, acceptance: Acceptance) -> None:
    """Waives the failures that the record already shows, and no others."""
    _commit([recorder], target, is_masked=True, acceptance=None if recorder.record.passes_checks else acceptance)


def settle(recorder: Recorder, target: Address) -> bool:
    """Asks the target how a commit ended that the record saw only begin. Gives whether it was published."""
    if recorder.record.publishing and recorder.record.staging:
        recorder.end_publishing(was_published(target, recorder.record.staging))
        recorder.save()
    return recorder.record.published


def target_of(project: Project, record: RunRecord, connections: Connections) -> Address:
    """A record holds no password, so a URL has to come from the pipeline again."""
    stored = record.staging.destination.connection if record.staging else ""
    if is_url(stored) and any(path.stem == record.pipeline for path in project.pipeline_files()):
        given = (hop.target.connection for hop in project.pipeline(record.pipeline or "").hops().values())
        stored = next((url for url in given if without_secrets(url) == stored), stored)
    return connections.address(stored)


def _is_ready(record: RunRecord) -> bool:
    """An earlier try's refusal or error does not stand against this one."""
    checks = [check for check in record.checks if check.name != GUARD]
    errors = [fault for fault in record.errors if fault.step != PUBLISH]
    return record.staging is not None and replace(record, checks=checks, errors=errors).passes_checks


def _commit(
    recorders: Sequence[Recorder], target: Address, is_masked: bool, acceptance: Acceptance | None = None
) -> None:
    stagings = [_waived(recorder.record) for recorder in recorders]
    with ExitStack() as steps:
        for recorder in recorders:
            steps.enter_context(recorder.step(PUBLISH, is_masked))
        try:
            for recorder in recorders:
                recorder.begin_publishing(acceptance)
            publish(target, stagings)
        except RefusedError as refusal:
            _refuse(recorders, refusal, is_masked)
        except OvertakenError:
            for recorder in recorders:
                recorder.end_publishing(published=False)
            raise
        except Exception:
            if not _went_through(recorders, target, stagings):
                raise
        else:
            for recorder in recorders:
                recorder.end_publishing(published=True)


def _went_through(recorders: Sequence[Recorder], target: Address, stagings: Sequence[Staging]) -> bool:
    """A connection can be lost between the commit and its answer. If the target cannot say, the records stay open."""
    with suppress(TieoutError):
        published = was_published(target, stagings[0])
        for recorder in recorders:
            recorder.end_publishing(published)
        return published
    return False


def _waived(record: RunRecord) -> Staging:
    """A guard that is still on the record is one that a person has seen, and accepts."""
    assert record.staging
    seen = [guard for guard in get_args(Guard) if any((c.name, c.part) == (GUARD, guard) for c in record.checks)]
    return replace(record.staging, allow=(*record.staging.allow, *seen))


def _refuse(recorders: Sequence[Recorder], refusal: RefusedError, is_masked: bool) -> None:
    example = None if is_masked else refusal.example
    check = Check(GUARD, status="fail", part=refusal.guard, summary=str(refusal), example=example)
    culprit = next((one for one in recorders if one.record.id == refusal.run_id), recorders[0])
    for recorder in recorders:
        earlier = [one for one in recorder.record.checks if one.name == GUARD and one.part != refusal.guard]
        recorder.end_publishing(published=False)
        recorder.refused(*earlier, check if recorder is culprit else _held_back(culprit.record.part or ""))


def _held_back(table: str) -> Check:
    refusal = RefusedError("linked", f"held back, as foreign keys link it to {table}, which was not published")
    return Check(GUARD, status="fail", part=refusal.guard, summary=str(refusal))
