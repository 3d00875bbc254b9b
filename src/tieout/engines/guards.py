"""The reasons to refuse publishing that every engine shares."""

from collections.abc import Iterator
from contextlib import contextmanager

from tieout.errors import OvertakenError, RefusedError, RejectedError
from tieout.model.staging import Digest, Staging, TargetState

SHRINK_FROM_ROWS = 100


@contextmanager
def refusing(staging: Staging) -> Iterator[None]:
    """Makes a constraint's rejection a refusal, and marks any refusal as this run's."""
    try:
        try:
            yield
        except RejectedError as error:
            raise RefusedError("constraint", "a constraint of the target rejects the rows", str(error)) from None
    except RefusedError as refusal:
        refusal.run_id = refusal.run_id or staging.state.run_id
        raise


def is_published(staging: Staging, current: TargetState) -> bool:
    """True if this very staging was the last one published. Refuses if another run has published since it was read."""
    if current.run_id == staging.state.run_id:
        return True
    if current.generation + 1 != staging.state.generation:
        raise OvertakenError(f"run {current.run_id} published after this one read the source")
    return False


def refuse_shrinking(staging: Staging, covered: int) -> None:
    """`covered` is how many rows the target has now in the run's scope."""
    rows = staging.digest.rows
    if "shrink" in staging.allow or not covered:
        return
    is_halved = covered >= SHRINK_FROM_ROWS and rows * 2 < covered
    if rows == 0 or is_halved or (staging.never_shrink and rows < covered):
        harm = f"shrink it from {covered:,} rows to {rows:,}" if rows else f"empty it of {covered:,} row(s)"
        what = "these rows of the target" if staging.scope or staging.where else "the target"
        raise RefusedError("shrink", f"replacing {what} would {harm}. If that is meant, allow 'shrink'")


def refuse_altered(expected: Digest, found: Digest) -> None:
    """For staged rows, read again."""
    if found != expected:
        counts = f" ({found.rows:,} rows, not {expected.rows:,})" if found.rows != expected.rows else ""
        raise RefusedError("altered", f"staging was changed after the checks{counts}. Run again")
