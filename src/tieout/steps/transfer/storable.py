"""Checks for values that the target cannot store."""

from collections.abc import Iterator, Mapping, Sequence

from tieout.engines.protocols import Target
from tieout.errors import UnstorableError
from tieout.model.check import Check, null_counts
from tieout.model.record import StageResult
from tieout.model.staging import Staging
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.measure import Reading
from tieout.reconcile.samples import MASK, described, shown
from tieout.types.column import Kind, Pair


def rejected(comparison: Comparison, copied: Sequence[Pair], error: UnstorableError) -> Check:
    row = {pair.name: error.row[pair.target.name] for pair in copied if pair.target.name in error.row}
    pair = next((pair for pair in copied if pair.target.name == error.column), None)
    if not pair:
        said = "" if comparison.masked else f": {error.reason}"
        return _failed(None, "the target cannot store a row", f"{_which(comparison, row)}{said}")
    summary = f"a value does not fit the target's {pair.target.declared or pair.target.kind}"
    if pair.name in comparison.masked:
        return _failed(pair.name, summary, f"{MASK} in {_which(comparison, row)}")
    reason = shown(error.reason.rstrip(". "))[0]
    return _failed(pair.name, summary, f"{shown(row[pair.name])[0]!r} in {_which(comparison, row)}: {reason}")


def has_nulls(measured: StageResult, column: str) -> bool:
    return any(null_counts(c.target)[0] for c in measured.checks if c.name == "null_rate" and c.column == column)


def repeats_key(measured: StageResult) -> bool:
    return any(check.name == "duplicates" and check.target != "0" for check in measured.checks)


def against_constraints(
    comparison: Comparison, target: Target, staging: Staging, staged: Reading, measured: StageResult
) -> Iterator[Check]:
    """Staging has no constraints, so that every row gets there to be looked at. The target's are tested here."""
    required = [pair for pair in comparison.pairs if not pair.target.nullable and not staging.creates]
    for pair in required:
        if has_nulls(measured, pair.name):
            batch = next(batch for batch in staged.scan.rows if batch[pair.name].null_count)
            (row,) = batch.filter(batch[pair.name].is_null())[:1].to_pylist()
            yield _failed(pair.name, "the target does not allow NULL", f"NULL in {_which(comparison, row)}")
    own = [pair for name in target.key for pair in comparison.pairs if pair.target.name == name]
    if not own or len(own) < len(target.key):
        return
    is_known_unique = not repeats_key(measured) and set(comparison.key) == {pair.name for pair in own}
    may_fold = any(pair.target.kind in (Kind.TEXT, Kind.OTHER) for pair in own)  # letter case, accents, blanks
    if (may_fold or not is_known_unique) and (shared := target.collision(staging)):
        example = described(comparison, {pair.name: shared[pair.target.name] for pair in own})
        yield _failed(", ".join(pair.name for pair in own), "two rows collide on the target's primary key", example)


def _which(comparison: Comparison, row: Mapping[str, str | None]) -> str:
    names = [name for name in comparison.key or list(row)[:4] if name in row]
    return f"the row where {described(comparison, {name: row[name] for name in names})}"


def _failed(column: str | None, summary: str, example: str) -> Check:
    return Check("storable", column, faults=1, summary=summary, example=example)
