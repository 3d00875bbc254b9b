"""Taking back a publish: its change set in reverse, staged and published like any other."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tieout.config.address import Address
from tieout.config.pipeline import Guard
from tieout.engines import connect, is_absent
from tieout.engines.checksums import ranks
from tieout.engines.protocols import ChangeSetTarget, Engine, Target
from tieout.errors import ConfigError, RefusedError, TieoutError
from tieout.model.record import new_run_id
from tieout.model.staging import Changes, Destination, Digest, Publication, Staging, TargetState, row_id_names
from tieout.reconcile.change_set import Collected, Diff, Mask, key_hashes, paired
from tieout.reconcile.scan import Scan
from tieout.steps.transfer.change_tables import with_change_set
from tieout.steps.transfer.changes import Found
from tieout.types.column import Pair

_GO_ON = "To go on, and lose such edits, use --ignore-edits"


class Undone(NamedTuple):
    id: str  # of the undo
    table: str
    run_id: str  # of the publish
    changes: Changes
    dropped: bool = False  # the publish had created the table


class _Last(NamedTuple):
    """A table's newest publish that stands, and the staging that is to take it back."""

    target: Target
    table: ChangeSetTarget
    publication: Publication
    back: Staging

    @property
    def run_id(self) -> str:
        return self.publication.staging.state.run_id or ""

    @property
    def undone(self) -> Undone:
        made = self.publication.staging
        counts = sum((one.counts for one in made.change_sets), Changes(made.digest.rows if made.creates else 0))
        counts = replace(counts, added=counts.removed, removed=counts.added)
        return Undone(self.back.state.run_id or "", self.back.destination.table, self.run_id, counts, made.creates)


def undo(address: Address, destination: Destination, allow: Sequence[Guard], ignore_edits: bool) -> list[Undone]:
    """This table, and then those that were published with it. Raises RefusedError if their rows have changed since."""
    if is_absent(address):
        raise ConfigError(f"{address.label} does not exist.")
    with closing(connect(address, write=True)) as engine, ExitStack() as staged:
        asked = _last(engine, destination, allow, address.label)
        if (made := asked.publication.staging).creates:
            if len(made.compared) < len(made.columns) and not ignore_edits:
                raise RefusedError("changed", f"columns that were not compared may have been edited. {_GO_ON}")
            asked.table.drop(asked.publication, asked.back)
            return [asked.undone]
        group = []
        for name, run_id in asked.publication.linked.items():
            linked = replace(destination, table=name)
            one = asked if run_id == asked.run_id else _last(engine, linked, allow, address.label)
            if one.run_id != run_id:
                raise RefusedError("changed", f"{name} was published with it, and again since. Undo {name} first")
            group.append(one)
        changed = [one for one in group or [asked] if one.publication.undo_table]
        if reversals := [_reversed(one, ignore_edits, staged) for one in changed]:
            engine.publish(reversals)
        for one in group or [asked]:
            if one in changed:
                one.table.drop_tables([one.publication.undo_table or ""])
            else:
                one.table.log(one.back)
        return [asked.undone, *(one.undone for one in group if one is not asked)]


def _last(engine: Engine, destination: Destination, allow: Sequence[Guard], label: str) -> _Last:
    target, where = engine.target(destination), f"{label}: {destination.table}"
    if not (table := target.change_sets):
        raise ConfigError(f"{where} is not a table of a SQL database, so there is nothing to take back.")
    generation = target.state().generation
    if not (last := table.last_publication()):
        raise ConfigError(f"{where} has no publish to take back. If its pipeline has a staging schema, name that.")
    made = last.staging
    if last.undo_until < time.time():
        raise ConfigError(f"{where}: the old values of run {made.state.run_id} are not kept. See target.undo.")
    state = TargetState(generation + 1, new_run_id("undo"), last.watermarks_before)
    back = replace(made, destination=destination, state=state, undoes=last.generation, undo_seconds=0, tables=())
    return _Last(
        target,
        table,
        last,
        replace(back, creates=False, added=(), widened=(), allow=("shrink", *allow), never_shrink=False),
    )


def _reversed(one: _Last, ignore_edits: bool, staged_tables: ExitStack) -> Staging:
    target, table, last, back = one
    made, kept = last.staging, last.undo_table or ""
    key, names = made.key_pairs, {column.name for column in table.read_table(kept).columns}
    copied = {column.name: column for column in made.columns}
    columns = tuple(copied.get(column.name, column) for column in target.columns or () if column.name in names)
    if not copied.keys() <= {column.name for column in columns}:
        raise RefusedError("changed", "a column that the publish wrote has been dropped since")
    pairs, keys = [*made.compared, *(pair for pair in key if pair not in made.compared)], kept if key else None
    current = Collected(pairs, "target", row_id_names(table.row_id)).add_all(table.rows(back, keys))
    written = _written_by(last, table, current, key or made.compared)
    if last.whole_rows and (now := table.whole_rows(last, columns)) != last.whole_rows:
        if now.rows != last.whole_rows.rows:
            raise RefusedError("changed", f"rows have come or gone among those of run {one.run_id}")
        if not ignore_edits:
            raise RefusedError("changed", f"columns that run {one.run_id} did not compare were edited since. {_GO_ON}")
    old = Collected(pairs, "target", [column.name for column in columns])
    updated = len(old.add_all(table.read_table(kept, columns, "updated").read(old.names)))
    old.add_all(table.read_table(kept, columns, "removed").read(old.names))
    reverse = Diff(np.ones(len(old), np.bool_), written, np.zeros_like(written))
    paired(old, current, key, reverse, pairable=np.arange(len(old)) < updated)
    found, restored = (
        Found(reverse, written & ~reverse.updated, np.zeros_like(written)),
        old.scan.narrowed(made.compared),
    )
    back = replace(back, columns=columns, updates=tuple(copied))
    if key:  # a row may go back outside the scope, so the rows to check are those with these keys
        has_nulls = any(batch[pair.name].null_count for batch in old.scan.rows for pair in key)
        back = replace(back, scope=(), where=None, null_keys=made.null_keys or has_nulls)
    covered = Scan(made.compared, "target", keep=False).add_all(table.rows(back, keys)).digest if key else None
    staged = target.load(back, reverse.writes)
    staged_tables.callback(_drop, table, [staged.name])
    if table.unrestored(last, staged.name, columns):
        raise ConfigError(f"A column mixes types of value, which an undo cannot restore. The old rows are in {kept}.")
    staged = with_change_set(table, back, staged, current, found, restored.digest)
    staged_tables.callback(_drop, table, staged.names)
    assert staged.change_set
    expected = (covered or current.scan.narrowed(made.compared).digest) + restored.digest
    expected -= current.scan.narrowed(made.compared).digest_where(written)
    change_set = replace(staged.change_set, expected=expected, keys=keys)
    return replace(back, tables=(replace(staged, digest=expected, change_set=change_set),))


def _drop(table: ChangeSetTarget, names: Sequence[str]) -> None:
    with suppress(TieoutError):  # the next publish drops them too
        table.drop_tables(names)


def _written_by(last: Publication, table: ChangeSetTarget, current: Collected, found_by: Sequence[Pair]) -> Mask:
    """The rows that the publish added or updated. Of rows that are alike, the last are taken for the added ones."""
    new = table.read_table(last.undo_table or "", [pair.target for pair in found_by], "new")
    scan = Scan(found_by, "target", keep=False)
    none = np.empty(0, np.uint64)
    wanted = np.sort(np.concatenate([none, *(key_hashes(scan.add(b), found_by, False) for b in new.read(scan.reads))]))
    present = np.concatenate([none, *(key_hashes(batch, found_by, False) for batch in current.scan.rows)])
    copies = np.searchsorted(wanted, present, side="right") - np.searchsorted(wanted, present)
    chosen = ranks(present.view(np.int64)[::-1])[::-1] < copies
    made = last.staging
    if current.scan.narrowed(made.compared).digest_where(chosen) != sum(
        (c.written for c in made.change_sets), Digest()
    ):
        raise RefusedError("changed", f"rows that run {made.state.run_id} wrote have changed since")
    return chosen
