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
from tieout.model.record import Acceptance, RunRecord, new_run_id, now
from tieout.model.staging import Destination
from tieout.runner.local import redraw_dashboard
from tieout.runner.recorder import Recorder, log
from tieout.runner.table_run import Workspace
from tieout.steps.undo import undo


def take_back(
    project: Project, connection: str, table: str, staging_schema: str | None, allow: tuple[Guard, ...]
) -> RunRecord:
    """If a pipeline of this project made the publish, the undo is recorded beside its runs, and announced."""
    is_project = (project.root / GX_FILE).is_file() or bool(project.pipeline_files())
    address = Connections(project.root if is_project else Path.cwd()).address(connection)
    destination = Destination(without_secrets(connection), table, staging_schema)
    place = f"{destination.connection}: {table}"
    record = RunRecord(new_run_id("undo"), mode="replace", source="the old values", target=place, required=[])
    try:
        undone = undo(address, destination, record.id, allow)
    except RefusedError as refusal:  # the server's words are left out, as the pipeline's masks are not known here
        return replace(record, checks=[Check(GUARD, status="fail", part=refusal.guard, summary=str(refusal))])
    except TieoutError as error:
        raise error.masked() from None
    acceptance = Acceptance(f"took back run {undone.run_id}", user_name(), now())
    covered = ["the table itself, which that run had created"] if undone.dropped else []
    record = replace(record, undoes=undone.run_id, accepted=acceptance, changes=undone.changes, covered=covered)
    if is_project:
        try:
            with suppress(ConfigError):  # `copy` made it, or another project
                return _recorded(Workspace(project), record, undone.run_id)
        except TieoutError as error:
            log.warning("The undo was not recorded. %s", error)
    return replace(record, finished_at=now())


def _recorded(workspace: Workspace, record: RunRecord, run_id: str) -> RunRecord:
    from tieout.notify import announce

    (earlier := Recorder.open(workspace.history, run_id)).undone(by=record.id)
    kept = ("pipeline", "part", "owner", "tags", "mode", "target", "day", "period", "windowed", "reads", "scope")
    record = replace(record, **{name: getattr(earlier.record, name) for name in kept})
    (recorder := Recorder(record, workspace.history, is_stored=False)).finish()
    workspace.write_page(earlier.record, index=False)
    workspace.write_page(recorder.record)
    announce(workspace.project, [recorder.record, *redraw_dashboard(workspace, recorder.record)])
    return recorder.record
