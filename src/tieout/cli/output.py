"""What commands print: results on standard output, progress and errors on standard error."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tieout.api import Result
    from tieout.model.job import Job
    from tieout.model.record import RunRecord
    from tieout.model.selection import Progress

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, on failure too.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan and the DDL, and change nothing.")]


def show(record: "Result", as_json: bool) -> int:
    """Gives the exit status."""
    from tieout.model.record import EXIT_STATUS, RunRecord

    if as_json:
        print(json.dumps(record.as_dict()))
    else:
        from tieout.report import terminal

        view = terminal.rendered(record) if isinstance(record, RunRecord) else terminal.rendered_runs(record)
        terminal.write(view, sys.stdout)
    return EXIT_STATUS[record.verdict]


def show_plan(job: "Job", as_json: bool) -> int:
    from tieout.report import terminal
    from tieout.runner.dry_run import dry_run
    from tieout.runner.plan import make_plan

    plan = "\n".join(dry_run(make_plan(job)))
    terminal.write(json.dumps({"plan": plan}) if as_json else plan.rstrip(), sys.stdout)
    return 0


def fail(message: str, record: "RunRecord | None" = None) -> int:
    from tieout.model.record import Fault, RunRecord

    message = re.sub(r"(://[^:/@\s]*:)\S*@", r"\1***@", message)  # a misplaced URL is quoted back
    print(f"Error: {message}", file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps((record or RunRecord("", errors=[Fault("call", message)])).as_dict() | {"error": message}))
    return 2


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """While it lasts, what a user's own code prints goes to standard error too."""
    from tieout.model.selection import no_progress

    if not sys.stderr.isatty():
        with redirect_stdout(sys.stderr):
            yield no_progress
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
