"""What a run would do, found without changing anything."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from tieout.config.address import EMBEDDED
from tieout.engines import connect
from tieout.steps.job import Job
from tieout.steps.sourcing import open_source
from tieout.steps.tables import delay, list_tables
from tieout.steps.transfer import lay_out
from tieout.steps.watermark import watermark_name


def dry_run(job: Job) -> Iterator[str]:
    """SQL, with the plan in its comments."""
    if job.pipeline.source.tables:
        for place, table in enumerate(list_tables(job)):
            yield _plan(job.for_part(table), f", after {wait}" if (wait := delay(job, place)) else "")
        return
    first, *later = (job.for_part(part) for part in job.pipeline.hops())
    yield _plan(first)
    yield from (_heading(hop) + "\n" for hop in later)  # their sources do not exist yet


def _heading(job: Job) -> str:
    record = job.new_record()
    return _comment(f"{job.pipeline.mode}: {record.source} → {record.target}")


def _comment(text: str) -> str:
    return "-- " + " ".join(text.splitlines())


def _plan(job: Job, when: str = "") -> str:
    lines, record = [_heading(job) + when], job.new_record()
    source_address, address = job.addresses
    with ExitStack() as stack:
        reading = stack.enter_context(closing(connect(source_address)))
        if job.pipeline.mode == "verify":
            open_source(job, reading, record, stack)
            return "\n".join([*lines, *map(_comment, record.covered), ""])
        if is_new := address.engine in EMBEDDED and not Path(address.database).exists():
            address = replace(address, database=f"{stack.enter_context(tempfile.TemporaryDirectory())}/new.db")
        target = stack.enter_context(closing(connect(address, write=is_new))).target(job.destination)
        source, scope = open_source(job, reading, record, stack, target.position().watermarks.get(watermark_name(job)))
        plan, _, staging = lay_out(job, source, target, scope)
        size = [f"about {source.estimate:,} rows"] if source.estimate else []
        lines.append(_comment("; ".join([*size, *record.covered, f"key: {', '.join(plan.key) or 'none'}"])))
        lines += [_comment(f"adds the column {name}") for name in staging.added]
        lines += [_comment(f"leaves out {what}") for what in plan.left_out]
        lines += [f"{target.definition(staging.columns, staging.key)};"] if staging.creates else []
    return "\n".join([*lines, ""])
