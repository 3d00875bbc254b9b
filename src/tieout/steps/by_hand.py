"""Publishing a run that failed, on a person's word."""

from tieout.config.address import is_url, without_secrets
from tieout.config.connections import Connections
from tieout.config.project import Project
from tieout.errors import ConfigError
from tieout.history import History
from tieout.model.record import RunRecord, now
from tieout.steps.publish import publish
from tieout.steps.recorded import write_page


def publish_by_hand(project: Project, run_id: str, reason: str) -> RunRecord:
    history = History(project.history_url)
    record = history.get(run_id)
    if not reason.strip():
        raise ConfigError("Give a reason. It is recorded with the run.")
    if record.published:
        raise ConfigError(f"Run {run_id} is published already.")
    if not record.staging:
        raise ConfigError(f"Run {run_id} has nothing staged to publish.")
    target = Connections(project.root).address(_connection(project, record, record.staging.destination.connection))
    publish(record, target, reason.strip(), quote_values=False)
    record.finished_at = now()
    with history.edit(run_id) as stored:
        vars(stored).update(vars(record))
    write_page(project, record)
    return record


def _connection(project: Project, record: RunRecord, stored: str) -> str:
    """A record holds no password, so a URL has to come from the pipeline again."""
    if is_url(stored) and any(path.stem == record.pipeline for path in project.pipeline_files()):
        given = project.pipeline(record.pipeline or "").target.connection
        return given if without_secrets(given) == stored else stored
    return stored
