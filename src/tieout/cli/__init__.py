"""The `tieout` command. Commands import what they need when they run, so `--help` is quick."""

import sys

import typer

from tieout.cli import alerts, projects, reports, transfers
from tieout.cli.output import fail
from tieout.errors import TieoutError

app = typer.Typer(
    help="Move tables, and publish only what ties out with its source.",
    epilog="Exit status: 0 it ties out, 1 it does not, 2 it could not be checked.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in (transfers, projects, reports, alerts):
    commands.register(app)


def main() -> None:
    try:
        status = app(standalone_mode=False)
    except TieoutError as error:
        status = fail(str(error), error.record)
    except typer.TyperException as error:
        status = fail(f"{error.format_message()} See `tieout --help`.")
    except typer.Abort:
        status = fail("Interrupted.")
    except Exception as error:  # a crash must not look like exit status 1, a mismatch
        sys.excepthook(type(error), error, error.__traceback__)
        status = fail(f"Unexpected {type(error).__name__}. Please report it, with the traceback above.")
    sys.exit(status or 0)
