"""`tieout compare` and `tieout copy`."""

import re
from typing import Annotated, Any, Literal

import typer

import tieout
from tieout.cli import lazy
from tieout.cli.output import AsJson, DryRun, progress_bars, show, show_plan
from tieout.cli.startup import start_lean
from tieout.errors import ConfigError

Source = Annotated[str, typer.Argument(help="A connection's name, a URL or a folder.", show_default=False)]
Target = Annotated[str, typer.Argument(help="A connection's name, a URL or a folder.", show_default=False)]
Table = Annotated[
    str, typer.Argument(help="table, schema.table, a file's name, or a pattern such as '*'.", show_default=False)
]
Key = Annotated[str | None, typer.Option(metavar="A,B", help="Columns that name a row. Default: the primary key.")]
Ignore = Annotated[str, typer.Option(metavar="A,B", help="Columns to leave out of the comparison.", show_default=False)]
Exclude = Annotated[str, typer.Option(metavar="A,B*", help="Tables to leave out of a pattern.", show_default=False)]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any setting of a pipeline, as source.file.day_first=true."),
]


_SQL_KEYS = ("where", "query", "sql", "table")  # where a bracket can start a name or a pattern


def register(app: typer.Typer) -> None:
    app.command()(compare)
    app.command()(copy)
    app.command()(undo)


def compare(
    source: Source,
    source_table: Table,
    target: Target,
    target_table: Table,
    key: Key = None,
    ignore: Ignore = "",
    exclude: Exclude = "",
    where: Annotated[str | None, typer.Option(metavar="SQL", help="A condition for both tables.")] = None,
    rows: Annotated[bool, typer.Option(help="Compare every value, and not only the figures.")] = True,
    allow: Annotated[
        str, typer.Option(metavar="row_security,…", help="Parts that the login may not see.", show_default=False)
    ] = "",
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write every differing row to a .csv, .jsonl or .parquet file.")
    ] = None,
    sign_off: Annotated[str | None, typer.Option(metavar="FILE", help="Write a page for an auditor.")] = None,
    assignments: Set = None,
    as_json: AsJson = False,
) -> int:
    """Compare two tables, value by value, and say why they differ."""
    start_lean(assignments)
    settings = settings_from(
        assignments, ignore=ignore, exclude=exclude, where=where, allow=allow, reconcile={"rows": rows}
    )
    settings["sign_off"] = sign_off
    with progress_bars() as progress:
        record = tieout.compare(source, source_table, target, target_table, key, out=out, progress=progress, **settings)
    return show(record, as_json)


def copy(
    source: Source,
    source_table: Table,
    target: Target,
    target_table: Table,
    key: Key = None,
    mode: Annotated[
        Literal["replace", "merge"] | None, typer.Option(help="Replace all rows (the default), or merge by key.")
    ] = None,
    ignore: Ignore = "",
    exclude: Exclude = "",
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="A condition. Rows of the target outside it stay as they are.")
    ] = None,
    allow: Annotated[str, typer.Option(metavar="shrink,cascade", help="Guards to lift.", show_default=False)] = "",
    assignments: Set = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> int:
    """Copy a table, and publish it only if it ties out."""
    start_lean(assignments)
    ends = (source, source_table, target, target_table)
    settings = settings_from(assignments, ignore=ignore, exclude=exclude, where=where, allow=allow)
    if dry_run:
        return show_plan([lazy.api.direct_job(*ends, key, mode, lazy.selection.no_progress, settings)], as_json)
    with progress_bars() as progress:
        record = tieout.copy(*ends, key, mode, progress=progress, **settings)
    return show(record, as_json)


def undo(
    target: Target,
    table: Annotated[str, typer.Argument(help="table or schema.table.", show_default=False)],
    staging_schema: Annotated[str | None, typer.Option(help="If the publish had target.staging_schema.")] = None,
    allow: Annotated[Literal["cascade"] | None, typer.Option(help="Let it change rows of other tables.")] = None,
    ignore_edits: Annotated[bool, typer.Option("--ignore-edits", help="Lose edits to uncompared columns.")] = False,
    as_json: AsJson = False,
) -> int:
    """Take back the last publish to a table. Run it again for the one before."""
    with progress_bars():
        record = tieout.undo(target, table, staging_schema=staging_schema, allow=allow, ignore_edits=ignore_edits)
    return show(record, as_json)


def settings_from(assignments: list[str] | None, **settings: Any) -> dict[str, Any]:
    for assignment in assignments or ():
        path, equals, value = assignment.partition("=")
        *sections, name = re.sub(r"^(source|target)\.", r"\1_settings.", path).split(".")
        section = settings
        for step in sections:
            section = section.setdefault(step, {}) if isinstance(section, dict) else section
        if (
            not equals
            or not isinstance(section, dict)
            or path in ("source", "target", "key", "mode", "progress", "out", "sign_off")
        ):
            raise ConfigError(f"--set {path}: write it as section.key=value, as in reconcile.samples=5.")
        is_yaml = name not in _SQL_KEYS and re.match(r"\s*(\[|\{(?!\{))", value)
        section[name] = lazy.yaml_file.parse_inline(value, f"--set {path}") if is_yaml else value
    return settings
