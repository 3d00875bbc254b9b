"""The `tieout` command. Every error and signal ends in exit status 2."""

import os
import signal
import sys
from typing import Annotated, Any

import typer

from tieout import __version__
from tieout.cli import alerts, migration, projects, reports, transfers, upkeep
from tieout.cli.output import fail
from tieout.errors import TieoutError

app = typer.Typer(
    help="Move tables, and publish only what ties out with its source.",
    epilog="Exit status: 0 it ties out, 1 it does not, 2 it could not be checked.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in (transfers, migration, projects, reports, alerts, upkeep):
    commands.register(app)


@app.callback(invoke_without_command=True)
def _alone(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    if version:
        print("tieout", __version__)
        raise typer.Exit
    if not context.invoked_subcommand:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(2)


class Interruption(SystemExit):
    """Raised on a signal. It is a SystemExit, because drivers and event loops swallow other exceptions."""


def main() -> None:
    received: list[signal.Signals] = []

    def stop(number: int, frame: Any) -> None:
        received.append(signal.Signals(number))
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait for the tidying up
        raise Interruption

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        status = _status()
    finally:
        if received:
            fail(f"Stopped by {received[0].name}.")
            sys.stdout.flush()
            os._exit(2)  # threads may still be inside Arrow, where an orderly exit would abort them
    sys.exit(status)


def _status() -> int:
    try:
        status = app(standalone_mode=False)
    except TieoutError as error:
        status = fail(str(error), error.record)
    except typer.TyperException as error:
        status = fail(f"{_sentence(error.format_message())} See `tieout --help`.")
    except typer.Abort:
        status = fail("Interrupted.")
    except Exception as error:  # a crash must not look like exit status 1, a mismatch
        sys.excepthook(type(error), error, error.__traceback__)
        status = fail(f"Unexpected {type(error).__name__}. Please report it, with the traceback above.")
    return int(status or 0)


def _sentence(message: str) -> str:
    return message if message.endswith((".", "?", "?)")) else f"{message}."
