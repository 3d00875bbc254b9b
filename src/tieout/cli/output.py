"""What commands print: results on standard output, progress and errors on standard error."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from typing import Annotated

import typer

import tieout
from tieout.cli import lazy

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, on failure too.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count the changes and show the DDL, and change nothing.")]


def show(record: "lazy.api.Result", as_json: bool) -> int:
    """Print a result, and give its exit status."""
    if as_json:
        print(json.dumps(record.as_dict()))
    else:
        terminal = lazy.terminal
        view = terminal.rendered(record) if isinstance(record, tieout.RunRecord) else terminal.rendered_runs(record)
        terminal.write(view, sys.stdout)
    return lazy.record.EXIT_STATUS[record.verdict]


def show_schema(migration: "tieout.Migration") -> None:
    lazy.terminal.write(lazy.schema_summary.rendered_schema(migration), sys.stdout)


def show_plan(jobs: "Sequence[lazy.job.Job]", as_json: bool) -> int:
    return show_previews([one for job in jobs for one in lazy.dry_run.dry_run(lazy.plan.make_plan(job))], as_json)


def show_previews(previews: "Sequence[lazy.dry_run.Preview]", as_json: bool) -> int:
    text, counts = "\n".join(one.text for one in previews), [one.changes for one in previews if one.changes]
    changes = asdict(sum(counts[1:], counts[0])) if counts else None
    lazy.terminal.write(json.dumps({"plan": text, "changes": changes}) if as_json else text.rstrip(), sys.stdout)
    return 0


def fail(message: str, record: "lazy.record.RunRecord | None" = None) -> int:
    message = re.sub(r"(://[^:/@\s]*:)\S*@", r"\1***@", message)  # a misplaced URL is quoted back
    print(f"Error: {message}", file=sys.stderr)
    if "--json" in sys.argv:
        record = record or tieout.RunRecord("", errors=[lazy.record.Fault("call", message)])
        print(json.dumps(record.as_dict() | {"error": message}))
    return 2


@contextmanager
def progress_bars() -> Iterator["lazy.selection.Progress"]:
    """Show progress on standard error, and send there what a user's own code prints meanwhile."""
    if not sys.stderr.isatty():
        with redirect_stdout(sys.stderr):
            yield lazy.selection.no_progress
        return
    from rich import progress as bar
    from rich.console import Console

    columns = (
        bar.TextColumn("{task.description}", markup=False),
        bar.BarColumn(),
        bar.TextColumn("{task.completed:,}"),
        bar.TimeRemainingColumn(),
    )
    with bar.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as bars:
        tasks: dict[str, bar.TaskID] = {}

        def advance(step: str, done: int, total: int | None) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step, total=total)
            bars.update(tasks[step], completed=done, total=total and max(total, done))

        with redirect_stdout(sys.stderr):
            yield advance
