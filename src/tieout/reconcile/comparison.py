"""Which columns are compared with which, and by what key."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tieout.config.reconciliation import WHOLE, Reconciliation
from tieout.errors import ConfigError
from tieout.model.check import Check
from tieout.types.column import AMOUNTS, MOMENTS, Column, Kind, Pair, find, match, require
from tieout.types.tolerance import Tolerance

MAX_COLUMNS = 4096


@dataclass(frozen=True)
class Comparison:
    pairs: tuple[Pair, ...]  # columns go by the source's names from here on
    key: tuple[str, ...]
    settings: Reconciliation
    masked: frozenset[str]
    schema: tuple[Check, ...]
    left_out: tuple[str, ...]
    zone: str = "UTC"  # where the days of `group_by` begin
    matched: tuple[Pair, ...] = ()  # the ignored pairs too

    def pair(self, name: str, setting: str = "key") -> Pair:
        found = require([pair.source for pair in self.pairs], name, setting)
        return next(pair for pair in self.pairs if pair.source is found)

    @property
    def amounts(self) -> list[Pair]:
        """A key is a name, not an amount."""
        return [
            pair for pair in self._holding(AMOUNTS) if pair.name not in self.key and not pair.either({Kind.BOOLEAN})
        ]

    @property
    def moments(self) -> list[Pair]:
        return self._holding(MOMENTS)

    def _holding(self, kinds: frozenset[Kind]) -> list[Pair]:
        return [pair for pair in self.pairs if pair.either(kinds) and pair.name not in self.masked]

    def tolerance(self, check: str, column: str | None = None) -> Tolerance | None:
        given: dict[str, Tolerance] = getattr(self.settings.tolerance, check)
        own = (one for name, one in given.items() if name != WHOLE and self.pair(name).name == column)
        return next(own, None if check == "rows" and column else given.get(WHOLE))


def refuse_odd_columns(columns: Sequence[Column], where: str) -> None:
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise ConfigError(f"{where} has {len(columns):,} columns. Tieout takes 1 to {MAX_COLUMNS:,}.")
    if repeated := [name for name, count in Counter(column.name for column in columns).items() if count > 1]:
        raise ConfigError(f"{where} has two columns named '{repeated[0]}'. Rename one.")


def plan_comparison(
    source: Sequence[Column],
    target: Sequence[Column],
    key: Sequence[str] | None,
    primary_keys: tuple[Sequence[str], Sequence[str]],
    settings: Reconciliation,
    zone: str,
    zone_of: Callable[[str], str],
) -> Comparison:
    """With no `key`, the source's primary key serves, or else the target's, if its columns are compared."""
    both = [*source, *(column for column in target if not find(source, column.name))]
    ignored = {require(both, name, "reconcile.ignore").name for name in settings.ignore}
    masked = frozenset(column.name for column in source if column.name in settings.mask)
    matched = tuple(replace(pair, zone=zone_of(pair.name)) for pair in match(source, target))
    pairs = tuple(pair for pair in matched if pair.name not in ignored)
    if not pairs:
        raise ConfigError(
            f"The two tables have no column to compare. The source has {_listed(source)}, the target {_listed(target)}."
        )
    paired_source, paired_target = {pair.name for pair in matched}, {pair.target.name for pair in matched}
    absent = [column for column in source if column.name not in paired_source | ignored]
    own = [column for column in target if column.name not in paired_target | ignored]
    left_out = [f"{name} (ignored)" for name in sorted(ignored)]
    left_out += [f"{column.name} (not in the target)" for column in absent]
    left_out += [f"{column.name} (only in the target)" for column in own]
    left_out += [f"totals and date ranges of {name} (masked)" for name in sorted(masked)]
    chosen = _key(pairs, source, key, primary_keys)
    comparison = Comparison(
        pairs, chosen, settings, masked, _schema(source, target, absent, own), tuple(left_out), zone, matched
    )
    _refuse_idle_settings(comparison)
    return comparison


def _listed(columns: Sequence[Column]) -> str:
    return ", ".join(column.name for column in columns[:8]) + ", …" * (len(columns) > 8)


def _key(
    pairs: Sequence[Pair], source: Sequence[Column], key: Sequence[str] | None, primary: tuple[Sequence[str], ...]
) -> tuple[str, ...]:
    compared = {pair.name for pair in pairs}
    if key is not None:
        names = tuple(dict.fromkeys(require(source, name, "key").name for name in key))
        if lacking := [name for name in names if name not in compared]:
            raise ConfigError(f"key: '{lacking[0]}' is ignored, or is not in the target.")
        return names
    in_source = {pair.target.name: pair.name for pair in pairs}
    candidates = (tuple(primary[0]), tuple(in_source.get(name, "") for name in primary[1]))
    return next((names for names in candidates if names and compared.issuperset(names)), ())


def _schema(
    source: Sequence[Column], target: Sequence[Column], absent: list[Column], own: list[Column]
) -> tuple[Check, ...]:
    checks = [
        Check("schema", column.name, source=column.declared, faults=1, summary="in the source, but not in the target")
        for column in absent
    ] + [
        Check("schema", column.name, target=column.declared, doubts=1, summary="in the target, but not in the source")
        for column in own
        if not column.automatic and not column.generated
    ]
    agreeing = Check("schema", source=str(len(source)), target=str(len(target)), summary="no column is missing")
    return tuple(checks) or (agreeing,)


def _refuse_idle_settings(comparison: Comparison) -> None:
    """A tolerance that applies to nothing is a mistake that would otherwise go unseen."""
    eligible = {
        "amount_total": comparison.amounts,
        "date_range": comparison.moments,
        "null_rate": comparison.pairs,
        "rows": comparison.pairs,
    }
    for check, pairs in eligible.items():
        for name in getattr(comparison.settings.tolerance, check).keys() - {WHOLE}:
            setting = f"reconcile.tolerance.{check}"
            if comparison.pair(name, setting) not in pairs:
                raise ConfigError(
                    f"{setting}: '{name}' has no such check. It is a key, is masked, or is of another type."
                )
            if check == "rows" and (not comparison.key or comparison.pair(name).name in comparison.key):
                raise ConfigError(f"{setting}: a tolerance for '{name}' needs a key of other columns to pair rows by.")
    if group := comparison.settings.group_by:
        pair = comparison.pair(group.column or group.day or "", "reconcile.group_by")
        if pair.name in comparison.masked or (group.day and not pair.either(MOMENTS)):
            raise ConfigError(f"reconcile.group_by: '{pair.name}' is masked, or holds no dates.")
