"""A few of the differing rows, fit to store and to show."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

from tieout.model.record import Sample
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.differences import Difference
from tieout.types.tolerance import SEVERITY

MASK = "•••"
SHOWN_CHARACTERS = 200
_LEAD = 40


def shown(*values: str | None) -> list[str | None]:
    """Long values are cut around the place where they part."""
    present = [value for value in values if value is not None]
    is_long = any(len(value) > SHOWN_CHARACTERS for value in present)
    start = max(0, len(commonprefix(present)) - _LEAD) if is_long and len(present) > 1 else 0  # noqa: RUF071
    end = start + SHOWN_CHARACTERS
    return [value and "…" * bool(start) + value[start:end] + "…" * (len(value) > end) for value in values]


def described(comparison: Comparison, row: Mapping[str, str | None]) -> str:
    """'id = 7, region = north'."""
    return ", ".join(f"{name} = {'NULL' if value is None else value}" for name, value in _safe(comparison, row).items())


def _safe(comparison: Comparison, row: Mapping[str, str | None]) -> dict[str, str | None]:
    return {name: MASK if name in comparison.masked else shown(value)[0] for name, value in row.items()}


class Samples:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._found: dict[str, list[Sample]] = {"changed": [], "missing": [], "extra": []}
        self._tolerated: dict[int, list[Sample]] = {SEVERITY["warn"]: [], SEVERITY["pass"]: []}

    def add(self, difference: Difference, severities: NDArray[np.int8]) -> None:
        room = {kind: self._comparison.settings.samples - len(found) for kind, found in self._found.items()}
        for row in difference.missing[: room["missing"]].to_pylist():
            self._found["missing"].append(Sample("missing", self._key(row), _safe(self._comparison, row), {}))
        for row in difference.extra[: room["extra"]].to_pylist():
            self._found["extra"].append(Sample("extra", self._key(row), {}, _safe(self._comparison, row)))
        for severity, found in {SEVERITY["fail"]: self._found["changed"], **self._tolerated}.items():
            chosen = np.flatnonzero(severities == severity)[: self._comparison.settings.samples - len(found)]
            found.extend(self._changed(difference, chosen, tolerated=severity in self._tolerated))

    def _changed(self, difference: Difference, chosen: NDArray[np.int64], tolerated: bool) -> Iterator[Sample]:
        before, after = (rows.take(chosen).to_pylist() for rows in (difference.before, difference.after))
        for old, new in zip(before, after, strict=True):
            cells = {
                name: [MASK, MASK] if name in self._comparison.masked else shown(old[name], new[name])
                for name in old
                if old[name] != new[name]
            }
            alike = [name for name in old if name not in cells and old[name]][:2]  # they name a row that has no key
            source, target = ({name: both[side] for name, both in cells.items()} for side in (0, 1))
            yield Sample("changed", self._key(old, alike), source, target, tolerated)

    def chosen(self) -> list[Sample]:
        """Each kind gets its share of the cap. Tolerated rows come last, in the room that is left."""
        in_turn = filter(None, chain.from_iterable(zip_longest(*self._found.values())))
        kept = islice(chain(in_turn, *self._tolerated.values()), self._comparison.settings.samples)
        return sorted(kept, key=lambda sample: (sample.tolerated, sample.kind))

    def _key(self, row: Mapping[str, str | None], otherwise: Sequence[str] = ()) -> dict[str, str | None]:
        return _safe(self._comparison, {name: row[name] for name in self._comparison.key or otherwise})
