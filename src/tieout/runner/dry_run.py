"""What a run would do, found without changing anything."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from tieout.engines import connect, is_absent
from tieout.extract.source import count_rows
from tieout.model import wording
from tieout.model.job import TableJob
from tieout.model.staging import Changes
from tieout.runner.plan import Plan
from tieout.runner.recorder import masking
from tieout.steps.stage import rare_collections
from tieout.steps.transfer.changes import ChangeFinder
from tieout.steps.transfer.layout import lay_out
from tieout.steps.verify import verified_source


class Preview(NamedTuple):
    text: str  # SQL, with the plan in its comments
    changes: Changes | None = None


def dry_run(plan: Plan) -> Iterator[Preview]:
    for place, job in enumerate(plan.tables):
        wait, changes = plan.delay(place), None
        lines = [_comment(f"{job.pipeline.mode}: {' → '.join(job.route)}{f', after {wait}' if wait else ''}")]
        if not job.first_hop:  # a later hop's source does not exist yet
            with masking(bool(job.pipeline.masks)), rare_collections(), ExitStack() as stack:
                details, changes = _details(job, stack)
            lines += details
        yield Preview("\n".join([*lines, ""]), changes)


def _comment(text: str) -> str:
    return "-- " + " ".join(text.splitlines())


def _details(job: TableJob, stack: ExitStack) -> tuple[list[str], Changes | None]:
    reading, address = stack.enter_context(closing(connect(job.source_address))), job.target_address
    if job.pipeline.mode == "verify":
        return list(map(_comment, verified_source(job, reading, stack).covered)), None
    if is_new := is_absent(address):
        address = replace(address, database=f"{stack.enter_context(tempfile.TemporaryDirectory())}/new.db")
    transfer = lay_out(job, "", reading, stack.enter_context(closing(connect(address, write=is_new))), stack)
    target, staging, rows, changes = transfer.target, transfer.staging, transfer.source.rows, None
    if target.change_sets:
        changes = ChangeFinder(transfer, target.change_sets, stack, read_only=True).find().counts
    elif target.is_new_table:
        changes = Changes(added=count_rows(rows))
    size = [wording.changes(changes)] if changes else [f"about {rows.estimate:,} rows"] if rows.estimate else []
    scope = [f"the target's rows where {staging.where}"] if staging.where else []
    lines = [_comment("; ".join([*size, *transfer.source.covered, *scope, f"key: {', '.join(staging.key) or 'none'}"]))]
    lines += [_comment(f"adds the column {name}") for name in staging.added]
    lines += [_comment(f"widens {c.name} to {c.declared}") for c in staging.columns if c.name in staging.widened]
    lines += [_comment(f"leaves out {what}") for what in transfer.comparison.left_out]
    return lines + ([f"{target.definition(staging.columns, staging.key)};"] if staging.creates else []), changes
