"""`tieout report`, `tieout serve` and `tieout history`."""

from datetime import datetime
from typing import Annotated

import typer

from tieout.cli import lazy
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
    with progress_bars():  # keeps what a user's notifier prints out of the JSON
        made = lazy.nightly.nightly_report(lazy.project.Project.around(), day and day.date(), send)
    night = made.night
    typer.echo(lazy.night_summary.as_json(night) if as_json else f"{night.day}: {night.headline}. {night.tally}")
    typer.echo(f"Report: {made.path or made.url}", err=as_json)
    raise typer.Exit(lazy.record.EXIT_STATUS[night.verdict])


def serve(port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8484) -> None:
    """Serve the reports and Data Docs to this machine only."""
    lazy.web.serve(
        lazy.project.Project.around(), port, lambda url: typer.echo(f"The reports are at {url} (Ctrl+C stops this).")
    )


def history(
    pipeline: Annotated[str | None, typer.Argument(help="Default: all.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many runs.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    runs = lazy.history.History(lazy.project.Project.around().history_url).summaries(pipeline, limit=limit)
    typer.echo(lazy.run_list.as_json(runs) if as_json else lazy.run_list.as_text(runs, pipeline))
