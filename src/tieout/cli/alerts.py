"""`tieout notify`, `tieout mute` and `tieout unmute`."""

from typing import Annotated

import typer

from tieout.cli import lazy

PipelineName = Annotated[str, typer.Argument(metavar="PIPELINE", help="A pipeline, or the id of a hand-written DAG.")]


def register(app: typer.Typer) -> None:
    notify = typer.Typer(help="Test the alert channels, and watch for late runs.", no_args_is_help=True)
    notify.command("test")(send_samples)
    notify.command()(watch)
    app.add_typer(notify, name="notify")
    app.command()(mute)
    app.command()(unmute)


def send_samples(
    channels: Annotated[
        list[str] | None, typer.Argument(help="Channels in notifiers/alerts.yaml. Default: all.")
    ] = None,
) -> None:
    """Send a sample to each channel, and report each result."""
    trials = lazy.notify.send_samples(lazy.project.Project.around(), channels or ())
    width = max((len(trial.channel) for trial in trials), default=0)
    for trial in trials:
        typer.echo(f"{trial.channel:<{width}}  {trial.result:<6}  {trial.detail}")
    if any(trial.result == "failed" or (channels and trial.result == "off") for trial in trials):
        raise typer.Exit(2)


def watch() -> None:
    """Send the alerts that are due. Run it every few minutes, for late runs, reminders and alerts that wait."""
    lazy.notify.watch(lazy.project.Project.around())


def mute(
    pipeline: PipelineName,
    until: Annotated[str, typer.Option(help="A span such as 4h or 2d, or YYYY-MM-DD with an optional HH:MM.")],
    reason: Annotated[str, typer.Option(help="Shown in the nightly report.")] = "",
) -> None:
    """Silence a pipeline's failures and warnings for a while."""
    muted = lazy.notify.mute(lazy.project.Project.around(), pipeline, until, reason)
    typer.echo(f"{pipeline} is muted until {muted.until:%Y-%m-%d %H:%M %Z}. Its checks still stop publishing.")


def unmute(pipeline: PipelineName) -> None:
    """End a mute early."""
    lazy.notify.unmute(lazy.project.Project.around(), pipeline)
    typer.echo(f"{pipeline} alerts again.")
