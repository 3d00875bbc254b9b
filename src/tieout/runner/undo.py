"""`tieout undo`, and its record."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tieout.config.address import without_secrets
from tieout.config.connections import Connections
from tieout.config.machine import user_name
from tieout.config.pipeline import Guard
from tieout.config.project import GX_FILE, Project
from tieout.errors import ConfigError, RefusedError, TieoutError
from tieout.model.check import GUARD, Check
from tieout.model.record import OLD_VALUES, Acceptance, RunRecord, new_run_id, now
from tieout.model.staging import Destination
from tieout.runner.local import redraw_dashboard
from tieout.runner.recorder import Recorder, log
from tieout.runner.table_run import Workspace
from tieout.steps.undo import undo


def take_back(
    project: Project,
    connection: str,
    table: str,
    staging_schema: str | None,
    allow: tuple[Guard, ...],
    ignore_edits: bool,
) -> RunRecord:
    """If a pipeline of this project made the publish, the undo is recorded beside its runs, and announced."""
    is_project = (project.root / GX_FILE).is_file() or bool(project.pipeline_files())
    address = Connections(project.root if is_project else Path.cwd()).address(connection)
    destination = Destination(without_secrets(connection), table, staging_schema)
    place = f"{destination.connection}: {table}"
    begun = RunRecord(new_run_id("undo"), mode="replace", source=OLD_VALUES, target=place, required=[])
    try:
        tables = undo(address, destination, allow, ignore_edits)
    except RefusedError as refusal:  # the server's words are left out, as the pipeline's masks are not known here
        return replace(begun, checks=[Check(GUARD, status="fail", part=refusal.guard, summary=str(refusal))])
    except TieoutError as error:
        raise error.masked() from None
    records = []
    for undone in tables:
        acceptance = Acceptance(f"took back run {undone.run_id}", user_name(), now())
        covered = ["the table itself, which that run had created"] if undone.dropped else []
        covered += [f"{other.table} too, which was published with it" for other in tables if other is not undone]
        record = replace(
            begun, id=undone.id, undoes=undone.run_id, accepted=acceptance, changes=undone.changes, covered=covered
        )
        try:
            with suppress(ConfigError):  # `copy` made it, or another project
                record = _recorded(Workspace(project), record, undone.run_id) if is_project else record
        except TieoutError as error:
            log.warning("The undo was not recorded. %s", error)
        records.append(replace(record, finished_at=record.finished_at or now()))
    return records[0]


def _recorded(workspace: Workspace, record: RunRecord, run_id: str) -> RunRecord:
    from tieout.notify import announce

    (earlier := Recorder.open(workspace.history, run_id)).undone(by=record.id)
    kept = ("pipeline", "part", "owner", "tags", "mode", "target", "day", "period", "windowed", "reads", "scope")
    record = replace(record, **{name: getattr(earlier.record, name) for name in (*kept, "lookback")})
    (recorder := Recorder(record, workspace.history, is_stored=False)).finish()
    workspace.write_page(earlier.record, index=False)
    workspace.write_page(recorder.record)
    announce(workspace.project, [recorder.record, *redraw_dashboard(workspace, recorder.record)])
    return recorder.record
