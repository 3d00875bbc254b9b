"""`tieout drill`, `tieout doctor` and `tieout schema`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from tieout.cli import lazy
from tieout.cli.output import AsJson, progress_bars
from tieout.cli.projects import Day, PipelineName


def register(app: typer.Typer) -> None:
    for command in (drill, doctor, schema):
        app.command()(command)


def drill(
    pipeline: PipelineName,
    date: Day = None,
    table: Annotated[str | None, typer.Option(help="One table of many, or one hop. Default: the first.")] = None,
    alert: Annotated[bool, typer.Option(help="Send a test alert to where a failure would go.")] = True,
    as_json: AsJson = False,
) -> int:
    """Show which faults a pipeline's checks catch. They are planted in a scratch copy."""
    with progress_bars() as progress:
        found = lazy.drill.drill(*lazy.api.pipeline_job(pipeline, date, progress=progress), table, alert)
    typer.echo(json.dumps({"verdict": found.verdict, **asdict(found)}) if as_json else _drill_report(found))
    return int(found.verdict == "fail")


def _drill_report(found: "lazy.drill.Drill") -> str:
    faults = [f"{one.fault} in {one.column}" if one.column else one.fault for one in found.outcomes]
    width = max(map(len, faults))
    lines = [f"Faults planted in a scratch copy of {found.source} ({found.rows:,} rows):"]
    for fault, one in zip(faults, found.outcomes, strict=True):
        lines.append(f"  {fault:<{width}}  {one.result}{' by ' if one.by else ''}{', '.join(one.by)}")
    lines += [f"Left out: {what}." for what in found.left_out]
    for trial in found.alerts:
        lines.append(
            f"Test alert to {trial.channel}: {'sent' if trial.result == 'sent' else f'failed: {trial.detail}'}"
        )
    return "\n".join(lines)


def doctor(
    pipelines: Annotated[list[str] | None, typer.Argument(help="Pipelines to examine. Default: all.")] = None,
) -> int:
    """Find what is wrong with this installation, and say how to fix it."""
    problems = 0
    for finding in lazy.doctor.examine(lazy.project.Project.around(), pipelines or ()):
        problems += finding.status == "problem"
        typer.echo(f"{finding.status:<8}{finding.subject}{': ' if finding.detail else ''}{finding.detail}")
        if finding.fix:
            typer.echo(f"{'':<8}{finding.fix}")
    typer.echo(f"Problems: {problems or 'none'}.")
    return int(problems > 0)


def schema() -> None:
    """Print the JSON Schema of pipeline files, for an editor."""
    typer.echo(json.dumps(lazy.schema.pipeline_schema(), indent=2))
