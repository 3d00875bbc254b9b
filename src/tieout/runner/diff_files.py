"""Where a run's differing rows go: to the file that `compare` was given, or to the report store."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import normpath
from urllib.parse import quote

from tieout.config.pipeline import EACH_TABLE
from tieout.config.project import Project
from tieout.engines.files.sources import may_read
from tieout.engines.folder import Folder
from tieout.errors import ConfigError, TieoutError
from tieout.model.job import DifferingRows, TableJob
from tieout.model.record import StageResult
from tieout.report import links
from tieout.report.diff_file import as_file, format_of, write_diff_file
from tieout.report.store import open_store
from tieout.runner.plan import Plan
from tieout.runner.recorder import log


def writing_to(plan: Plan, out: Path) -> Plan:
    """The plan, with each table's differing rows going to `out`. A * in its name stands for the table's."""
    format_of(out)
    if not plan.job.pipeline.reconcile.rows:
        raise ConfigError("out: no rows are compared, so there are none to write. Remove it, or remove --no-rows.")
    if plan.job.pipeline.source.tables and EACH_TABLE not in out.name:
        raise ConfigError(f"out: each table gets a file, so the name needs a *, as in '{out.stem}_*{out.suffix}'.")
    if not out.parent.is_dir() or out.is_dir():
        raise ConfigError(f"out: give a file's name in a folder that exists, not '{out}'.")

    def exporting(table: TableJob) -> TableJob:
        if not table.pipeline.reconcile.rows:
            raise ConfigError(f"out: the rows of {table.part} are not compared. Exclude that table.")
        name = quote(table.part or table.source.table or "", safe=" ")
        _refuse_an_input(table, path := out.with_name(out.name.replace(EACH_TABLE, name)).resolve())
        return replace(table, export=partial(_written, path))

    return replace(plan, groups=[list(map(exporting, group)) for group in plan.groups])


def _written(path: Path, rows: DifferingRows) -> str:
    write_diff_file(path, rows)
    return str(path)


def _refuse_an_input(job: TableJob, path: Path) -> None:
    for address, selection in ((job.source_address, job.source), (job.target_address, job.target)):
        place, table = Path(address.database).resolve(), (selection.table or "").removeprefix("s3://")
        is_inside = address.database and place in path.parents
        is_read = is_inside and may_read(Folder(address), normpath(table), path.relative_to(place).as_posix())
        if is_read or path in (place, (place / table).resolve()):
            raise ConfigError(f"out: '{path.name}' is one of the files to compare. Give another name.")


def storing(project: Project, run_id: str, key_range: int | None = None) -> Callable[[DifferingRows], str | None]:
    """Only staging has the rows, and it comes before the verdict. So they are stored whenever any differ."""

    def export(rows: DifferingRows) -> str | None:
        if not rows.count:
            return None
        try:
            with as_file(rows, "csv") as file:
                open_store(project).put(path := links.diff_path(run_id, key_range), file)
        except TieoutError as error:  # the verdict matters more
            log.warning("The differing rows were not stored. %s", error)
            return None
        return path

    return export


def delete_stored(project: Project, result: StageResult) -> Sequence[str]:
    """Gives the files that could not be deleted, which retention will find."""
    try:
        for path in result.diff_files:
            open_store(project).delete(path)
    except TieoutError:
        return result.diff_files
    return ()
