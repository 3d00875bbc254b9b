"""A source with its columns chosen, renamed, added to, or mapped on purpose."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tieout.config.rows import Naming, ValueRule
from tieout.engines.batches import text_batch
from tieout.engines.protocols import Source
from tieout.errors import ConfigError
from tieout.model.selection import Figure, Filter, Profile
from tieout.reconcile.differences import differ
from tieout.types.cells import Cells, each
from tieout.types.column import AMOUNTS, Column, Kind, Pair, require
from tieout.types.equality import canonical
from tieout.types.values import EXACT


@dataclass(frozen=True)
class Reshaped:
    inner: Source
    columns: tuple[Column, ...]
    origins: Mapping[str, Column]  # by the new name
    rules: Mapping[str, ValueRule] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    mapped: dict[str, int] = field(default_factory=dict)  # how many values each rule changed in the last read

    @classmethod
    def of(
        cls,
        inner: Source,
        chosen: Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        naming: Naming | None = None,
        rules: Mapping[str, ValueRule] | None = None,
        constants: Mapping[str, str] | None = None,
    ) -> "Reshaped":
        kept = [require(inner.columns, name, "source.columns") for name in chosen] or inner.columns
        new_names = {column.name: naming.applied(column.name) for column in kept} if naming else {}
        new_names |= {require(kept, old, "source.rename").name: new for old, new in (rename or {}).items()}
        columns = [replace(column, name=new_names.get(column.name, column.name)) for column in kept]
        origins = {column.name: origin for column, origin in zip(columns, kept, strict=True)}
        ruled = {require(columns, name, "values").name: rule for name, rule in (rules or {}).items()}
        columns = [_after(ruled[column.name], column) if column.name in ruled else column for column in columns]
        columns += [Column(name, Kind.TEXT, size=len(value)) for name, value in (constants or {}).items()]
        return cls(inner, tuple(columns), origins, ruled, constants or {})

    @property
    def key(self) -> tuple[str, ...]:
        """Mapping a key can make it repeat, so it is no longer a promise."""
        names = {origin.name: name for name, origin in self.origins.items() if name not in self.rules}
        is_whole = self.inner.key and names.keys() >= set(self.inner.key)
        return (*(names[part] for part in self.inner.key), *self.constants) if is_whole else ()

    @property
    def identity(self) -> str | None:
        return self.inner.identity

    @property
    def estimate(self) -> int | None:
        return self.inner.estimate

    @property
    def sql(self) -> str | None:
        return self.inner.sql

    def within(self, wanted: Filter) -> "Reshaped":
        if wanted.column in self.constants:
            return self
        return replace(self, inner=self.inner.within(self._on_inner(wanted)))

    def _on_inner(self, wanted: Filter) -> Filter:
        origin = self.origins[wanted.column].name if wanted.column in self.origins else wanted.column
        return replace(wanted, column=origin, also=wanted.also and self._on_inner(wanted.also))

    def can_profile(self, figure: Figure) -> bool:
        is_ours = figure.column in self.rules or figure.column in self.constants
        return not is_ours and self.inner.can_profile(self._inner(figure))

    def profile(self, figures: Sequence[Figure]) -> Profile:
        found = self.inner.profile([self._inner(figure) for figure in figures])
        return {figure: found[self._inner(figure)] for figure in figures}

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        self.mapped.clear()
        needed = [self.origins[name].name for name in names if name in self.origins] or [self.inner.columns[0].name]
        for batch in self.inner.read(needed):
            yield text_batch([self._cells(name, batch) for name in names], names)

    def _cells(self, name: str, batch: pa.RecordBatch) -> Cells:
        if name in self.constants:
            return pa.repeat(self.constants[name], len(batch))
        cells = batch[self.origins[name].name]
        if name not in self.rules:
            return cells
        origin = self.origins[name]
        mapped = _mapped(self.rules[name], origin, cells)
        plain = canonical(Pair(replace(origin, loose=True), origin), "source")
        self.mapped[name] = self.mapped.get(name, 0) + differ(plain(cells), plain(mapped)).true_count
        return mapped

    def _inner(self, figure: Figure) -> Figure:
        return figure._replace(column=figure.column and self.origins[figure.column].name)


def _after(rule: ValueRule, column: Column) -> Column:
    if (rule.trim or rule.cut or rule.remove_nul) and column.kind is not Kind.TEXT:
        raise ConfigError(f"values: 'trim', 'cut' and 'remove_nul' are for text, and '{column.name}' is {column.kind}.")
    if rule.round is not None and column.kind not in AMOUNTS:
        raise ConfigError(f"values: 'round' is for numbers, and '{column.name}' is {column.kind}.")
    # The user's own text goes in, which may be spelled in any way.
    column = replace(column, nullable=True, loose=column.loose or bool(rule.replace) or rule.if_null is not None)
    if rule.round is not None and column.kind is Kind.DECIMAL and column.size and rule.round < (column.scale or 0):
        return replace(column, engine="", size=column.size - (column.scale or 0) + rule.round + 1, scale=rule.round)
    return column


def _mapped(rule: ValueRule, column: Column, cells: Cells) -> Cells:
    if rule.to_null or rule.replace:
        typed = replace(column, loose=True)
        plain, given = (canonical(Pair(column, typed), side) for side in ("source", "target"))
        old = given(pa.array([*rule.to_null, *rule.replace], pa.string()))
        new = pa.array([*(None for _ in rule.to_null), *rule.replace.values()], pa.string())
        places = pc.index_in(plain(cells), old)
        cells = pc.if_else(places.is_valid(), new.take(places), cells)
    if rule.remove_nul:
        cells = pc.replace_substring(cells, "\0", "")
    if rule.trim:
        cells = pc.utf8_trim_whitespace(cells)
    if rule.cut:
        cells = pc.utf8_slice_codeunits(cells, 0, rule.cut)
    if rule.round is not None:
        step = Decimal(1).scaleb(-rule.round)
        longer = rf"^-?\d*\.\d{{{rule.round}}}\d+$|^-?[\d.]+e-\d+$"
        cells = each(cells, lambda text: f"{Decimal(text).quantize(step, ROUND_HALF_UP, EXACT):zf}", longer)
    return cells if rule.if_null is None else cells.fill_null(rule.if_null)
