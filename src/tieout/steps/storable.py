"""Checks for values that the target cannot store."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from tieout.engines.protocols import Target
from tieout.errors import UnstorableError
from tieout.model.check import Check
from tieout.model.staging import Staging
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.measure import Reading, TargetFacts
from tieout.reconcile.samples import MASK, described, shown
from tieout.types.column import Kind, Pair


def rejected(plan: Comparison, copied: Sequence[Pair], error: UnstorableError) -> Check:
    row = {pair.name: error.row[pair.target.name] for pair in copied}
    pair = next((pair for pair in copied if pair.target.name == error.column), None)
    if not pair:
        said = "" if plan.masked else f": {error.reason}"
        return _failed(None, "the target cannot store a row", f"{_which(plan, row)}{said}")
    summary = f"a value does not fit the target's {pair.target.declared or pair.target.kind}"
    if pair.name in plan.masked:
        return _failed(pair.name, summary, f"{MASK} in {_which(plan, row)}")
    reason = shown(error.reason.rstrip(". "))[0]
    return _failed(pair.name, summary, f"{shown(row[pair.name])[0]!r} in {_which(plan, row)}: {reason}")


def not_text(copied: Sequence[Pair], batch: pa.RecordBatch, value: bytes) -> UnstorableError:
    """Finds the bytes that a column of text cannot take."""
    decoded = (place for place, pair in enumerate(copied) if pair.source.kind is Kind.BINARY != pair.target.kind)
    column, row = next((place, row) for place in decoded if (row := batch[place].index(value.hex()).as_py()) >= 0)
    cells = {pair.target.name: batch[place][row].as_py() for place, pair in enumerate(copied)}
    return UnstorableError(copied[column].target.name, cells, "these bytes are not UTF-8")


def against_constraints(
    plan: Comparison, target: Target, staging: Staging, staged: Reading, facts: TargetFacts
) -> Iterator[Check]:
    """Staging has no constraints, so that every row gets there to be looked at. The target's are tested here."""
    required = [pair for pair in plan.pairs if not pair.target.nullable and not staging.creates]
    for pair in required:
        if facts.nulls[pair.name]:
            batch = next(batch for batch in staged.scan.rows if batch[pair.name].null_count)
            (row,) = batch.filter(batch[pair.name].is_null())[:1].to_pylist()
            yield _failed(pair.name, "the target does not allow NULL", f"NULL in {_which(plan, row)}")
    own = [pair for name in target.key for pair in plan.pairs if pair.target.name == name]
    if not own or len(own) < len(target.key):
        return
    is_known_unique = not facts.repeated and set(plan.key) == {pair.name for pair in own}
    may_fold = any(pair.target.kind in (Kind.TEXT, Kind.OTHER) for pair in own)  # letter case, accents, blanks
    if (may_fold or not is_known_unique) and (shared := target.collision(staging)):
        example = described(plan, {pair.name: shared[pair.target.name] for pair in own})
        yield _failed(", ".join(pair.name for pair in own), "two rows collide on the target's primary key", example)


def _which(plan: Comparison, row: Mapping[str, str | None]) -> str:
    return f"the row where {described(plan, {name: row[name] for name in plan.key or list(row)[:4]})}"


def _failed(column: str | None, summary: str, example: str) -> Check:
    return Check("storable", column, faults=1, summary=summary, example=example)
