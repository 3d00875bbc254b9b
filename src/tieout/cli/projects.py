"""`tieout init`, `demo`, `run` and `publish`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tieout
from tieout.cli.output import AsJson, progress_bars, show

if TYPE_CHECKING:
    from tieout.model.record import RunRecord


def register(app: typer.Typer) -> None:
    for command in (run, publish, init, demo):
        app.command()(command)


def run(
    pipeline: Annotated[str, typer.Argument(help="The name of a file in dags/.", show_default=False)],
    date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The business day. Default: yesterday.")
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Run a pipeline as its DAG would, with no scheduler."""
    with progress_bars() as progress:
        record = tieout.run(pipeline, date, progress=progress)
    return _show_with_links(record, as_json)


def publish(
    run: Annotated[str, typer.Argument(help="A run's id.", show_default=False)],
    accept: Annotated[str, typer.Option(metavar="REASON", help="Why its failures are acceptable. It is recorded.")],
    as_json: AsJson = False,
) -> int:
    """Publish a run that did not tie out."""
    return _show_with_links(tieout.publish(run, accept), as_json)


def init(folder: Annotated[Path, typer.Argument()] = Path()) -> None:
    """Start a project, with sample pipelines that run as they are."""
    written = tieout.init(folder)
    typer.echo(f"Wrote {len(written)} files in {folder.resolve()}. There, try: tieout run sample_orders")


def demo(folder: Annotated[Path, typer.Argument()] = Path("tieout-demo")) -> None:
    """Run the sample pipelines in Airflow, on embedded databases."""
    tieout.demo(folder)


def _show_with_links(record: "RunRecord", as_json: bool) -> int:
    from tieout.config.project import Project
    from tieout.report import links

    status = show(record, as_json)
    if not as_json:
        typer.echo(f"  Run {record.id}: {links.run_page(Project.around(), record)}")
    return status
