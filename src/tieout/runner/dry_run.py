"""What a run would do, found without changing anything."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from tieout.engines import connect, is_absent
from tieout.extract.source import extract
from tieout.extract.watermark import watermark_name
from tieout.model.job import TableJob
from tieout.runner.plan import Plan
from tieout.runner.recorder import masking
from tieout.steps.transfer import lay_out


def dry_run(plan: Plan) -> Iterator[str]:
    """SQL, with the plan in its comments."""
    for place, job in enumerate(plan.tables):
        wait = plan.delay(place)
        lines = [_comment(f"{job.pipeline.mode}: {' → '.join(job.route)}{f', after {wait}' if wait else ''}")]
        if job.is_one_of_many or not place:  # a later hop's source does not exist yet
            with masking(bool(job.pipeline.masks)), ExitStack() as stack:
                lines += _details(job, stack)
        yield "\n".join([*lines, ""])


def _comment(text: str) -> str:
    return "-- " + " ".join(text.splitlines())


def _details(job: TableJob, stack: ExitStack) -> list[str]:
    reading, address = stack.enter_context(closing(connect(job.source_address))), job.target_address
    if job.pipeline.mode == "verify":
        return list(map(_comment, extract(job, reading, stack).covered))
    if is_new := is_absent(address):
        address = replace(address, database=f"{stack.enter_context(tempfile.TemporaryDirectory())}/new.db")
    target = stack.enter_context(closing(connect(address, write=is_new))).target(job.destination)
    source = extract(job, reading, stack, target.state().watermarks.get(watermark_name(job)))
    comparison, _, staging = lay_out(job, source.rows, target, source.scope)
    size = [f"about {source.rows.estimate:,} rows"] if source.rows.estimate else []
    lines = [_comment("; ".join([*size, *source.covered, f"key: {', '.join(comparison.key) or 'none'}"]))]
    lines += [_comment(f"adds the column {name}") for name in staging.added]
    lines += [_comment(f"leaves out {what}") for what in comparison.left_out]
    return lines + ([f"{target.definition(staging.columns, staging.key)};"] if staging.creates else [])
