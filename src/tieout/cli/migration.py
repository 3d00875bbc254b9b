"""`tieout migrate`."""

from typing import Annotated

import typer

import tieout
from tieout.cli import lazy
from tieout.cli.output import AsJson, DryRun, progress_bars, show, show_previews, show_schema
from tieout.cli.startup import start_lean
from tieout.cli.transfers import Exclude, Ignore, Set, settings_from

Database = Annotated[str, typer.Argument(help="A connection's name or a URL.", show_default=False)]


def register(app: typer.Typer) -> None:
    app.command()(migrate)


def migrate(
    source: Database,
    target: Database,
    tables: Annotated[str, typer.Argument(help="The source's tables, as 'sales_*,customer'.")] = "*",
    into: Annotated[str, typer.Argument(help="Their names in the target, as 'shop.*'.")] = "*",
    ignore: Ignore = "",
    exclude: Exclude = "",
    allow: Annotated[str, typer.Option(metavar="shrink,cascade", help="Guards to lift.", show_default=False)] = "",
    sign_off: Annotated[str | None, typer.Option(metavar="FILE", help="Default: sign-off-DATE-TIME.html.")] = None,
    assignments: Set = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> int:
    """Migrate a database with its keys, defaults and indexes, and reconcile its rows and its schema."""
    start_lean(assignments)
    settings = settings_from(assignments, ignore=ignore, exclude=exclude, allow=allow)
    if dry_run:
        return show_previews(lazy.api.preview_migration(source, target, tables, into, settings), as_json)
    page = sign_off or f"sign-off-{lazy.record.now():%Y%m%d-%H%M%S}.html"
    with progress_bars() as progress:
        migration = tieout.migrate(source, target, tables, into, sign_off=page, progress=progress, **settings)
    status = show(migration, as_json)
    if not as_json:
        show_schema(migration)
    return status
