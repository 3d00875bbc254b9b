"""`tieout report`, `tieout serve` and `tieout history`."""

from datetime import datetime
from typing import Annotated

import typer

from tieout.cli.output import AsJson, progress_bars


def register(app: typer.Typer) -> None:
    for command in (report, serve, history):
        app.command()(command)


def report(
    day: Annotated[
        datetime | None,
        typer.Option(
            "--date", formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The business day. Default: yesterday."
        ),
    ] = None,
    send: Annotated[bool, typer.Option(help="Send the digest along the alert routes.")] = True,
    as_json: AsJson = False,
) -> None:
    """Make the nightly report, and send its digest. It is written as HTML, JSON and CSV."""
    from tieout.config.project import Project
    from tieout.model.record import EXIT_STATUS
    from tieout.report import exports
    from tieout.runner.nightly import nightly_report

    with progress_bars():  # keeps what a user's notifier prints out of the JSON
        made = nightly_report(Project.around(), day and day.date(), send)
    night = made.night
    typer.echo(exports.as_json(night) if as_json else f"{night.day}: {night.headline}. {night.tally}")
    typer.echo(f"Report: {made.path or made.url}", err=as_json)
    raise typer.Exit(EXIT_STATUS[night.verdict])


def serve(port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8484) -> None:
    """Serve the reports and Data Docs to this machine only."""
    from tieout.config.project import Project
    from tieout.report import web

    web.serve(Project.around(), port, lambda url: typer.echo(f"The reports are at {url} (Ctrl+C stops this)."))


def history(
    pipeline: Annotated[str | None, typer.Argument(help="Default: all.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many runs.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from tieout.config.project import Project
    from tieout.history import History
    from tieout.report import run_list

    runs = History(Project.around().history_url).summaries(pipeline, limit=limit)
    typer.echo(run_list.as_json(runs) if as_json else run_list.as_text(runs, pipeline))
