"""`tieout init`, `demo`, `run`, `publish` and `suggest`."""

from pathlib import Path
from typing import Annotated

import typer

import tieout
from tieout.cli import lazy
from tieout.cli.output import AsJson, DryRun, progress_bars, show, show_plan
from tieout.errors import ConfigError

PipelineName = Annotated[str, typer.Argument(help="The name of a file in dags/.", show_default=False)]
Day = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The business day. Default: yesterday.")]


def register(app: typer.Typer) -> None:
    for command in (run, status, publish, suggest, init, demo):
        app.command()(command)


def run(
    pipeline: PipelineName,
    date: Day = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="YYYY-MM-DD", help="The first of several days.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="YYYY-MM-DD", help="The last. Default: yesterday.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Of many tables, also those that are done.")] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Compare the whole selection, and apply the difference.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> int:
    """Run a pipeline as its DAG would, with no scheduler."""
    if (date and (first or last)) or (last and not first):
        raise ConfigError("Give --date for one day, or --from and --to for several.")
    last = last or ("yesterday" if first else None)
    project, jobs = lazy.api.pipeline_jobs(pipeline, first or date, last, repair=repair)
    if dry_run:
        return show_plan(jobs, as_json)
    with progress_bars() as progress:
        result = tieout.run(pipeline, first or date, to=last, again=again, repair=repair, progress=progress)
    return _show_with_link(project, result, as_json)


def status(pipeline: PipelineName, date: Day = None, as_json: AsJson = False) -> int:
    """Show the progress and the result of each table of a pipeline."""
    return show(tieout.status(pipeline, date), as_json)


def publish(
    run: Annotated[str, typer.Argument(help="A run's id.", show_default=False)],
    accept: Annotated[str, typer.Option(metavar="REASON", help="Why its failures are acceptable. It is recorded.")],
    as_json: AsJson = False,
) -> int:
    """Publish a run that did not tie out."""
    return _show_with_link(lazy.project.Project.around(), tieout.publish(run, accept), as_json)


def suggest(
    pipeline: PipelineName,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="The suite's name. Default: the pipeline's.")
    ] = None,
    date: Day = None,
) -> None:
    """Profile a pipeline's source, and draft a suite of expectations for it."""
    project, job = lazy.api.pipeline_job(pipeline, date)
    name = suite or job.pipeline.name
    made = lazy.suggest.suggest_suite(project, job, name)
    lines = [f"Wrote {made.path}, from {made.rows:,} rows:", *(f"  {line}" for line in made.descriptions)]
    lines += [f"Left out: {line}" for line in made.left_out]
    if name not in job.pipeline.expectations:
        lines.append(f"Read it over. To use it, add {name} to 'expectations' in the pipeline's file.")
    typer.echo("\n".join(lines))


def init(folder: Annotated[Path, typer.Argument()] = Path()) -> None:
    """Start a project, with sample pipelines that run as they are."""
    written = tieout.init(folder)
    typer.echo(f"Wrote {len(written)} files in {folder.resolve()}. There, try: tieout run orders")


def demo(folder: Annotated[Path, typer.Argument()] = Path("tieout-demo")) -> None:
    """Run the sample pipelines in Airflow, on embedded databases."""
    tieout.demo(folder)


def _show_with_link(project: "lazy.project.Project", result: "lazy.api.Result", as_json: bool) -> int:
    exit_status = show(result, as_json)
    if not as_json and isinstance(result, tieout.RunRecord):
        typer.echo(f"  Run {result.id}: {lazy.links.run_page(project, result)}")
    return exit_status
