"""The figures to ask of each side, and the checks that they make."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.protocols import Source
from tieout.model.check import Check, judge
from tieout.model.selection import ROW_COUNT, Figure, Profile
from tieout.reconcile.aggregator import Aggregator
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.scan import Scan
from tieout.types.cells import Cells
from tieout.types.column import AMOUNTS, MOMENTS, Kind, Pair, Side
from tieout.types.equality import canonical
from tieout.types.tolerance import SEVERITY
from tieout.types.values import EXACT, number, plain
from tieout.types.zones import to_utc, to_wall_clock

GROUPS_KEPT = 20
# A server puts years BC and past 9999 in another order than our aggregator does. An infinity can hide them.
_SORTS_AS_TEXT = re.compile(r"\d{4}-[^B]*")


def wanted(comparison: Comparison) -> list[Figure]:
    return [
        ROW_COUNT,
        *(Figure("count", pair.name) for pair in comparison.pairs),
        *(Figure(end, pair.name) for pair in comparison.moments for end in ("min", "max")),
        *(Figure("sum", pair.name) for pair in comparison.amounts),
    ]


def for_the_engine(comparison: Comparison, side: Side, table: Source) -> list[Figure]:
    """An engine's own figures also check our reading of its rows."""
    pairs = {pair.name: pair for pair in comparison.pairs}

    def is_exact(figure: Figure) -> bool:
        if figure.column is None:
            return table.can_profile(figure)
        pair = pairs[figure.column]
        kinds = {"sum": AMOUNTS, "min": MOMENTS, "max": MOMENTS}.get(figure.function)
        fits = kinds is None or (pair.on(side).kind in kinds and not pair.reads_clock(side))
        return fits and table.can_profile(figure._replace(column=pair.on(side).name))

    return list(filter(is_exact, wanted(comparison)))


def ask(comparison: Comparison, side: Side, table: Source, figures: list[Figure]) -> Profile:
    pairs = {pair.name: pair for pair in comparison.pairs}
    own = [figure._replace(column=figure.column and pairs[figure.column].on(side).name) for figure in figures]
    answers = table.profile(own) if figures else {}
    found: Profile = {}
    for figure, asked in zip(figures, own, strict=True):
        text = answers[asked]
        if text is not None and figure.function == "sum":
            text = plain(Decimal(text))
        elif text is not None and figure.column and figure.function != "count":
            text = canonical(pairs[figure.column], side)(pa.array([text]))[0].as_py()
        found[figure] = text
    ends = [figure for figure in figures if figure.function in ("min", "max")]
    odd = {figure.column for figure in ends if not _SORTS_AS_TEXT.fullmatch(found[figure] or "0000-")}
    for pair in (pair for pair in comparison.pairs if pair.name in odd):
        scan, aggregator = (
            Scan([pair], side, keep=False),
            Aggregator([figure for figure in ends if figure.column == pair.name]),
        )
        found |= aggregator.add_all(map(scan.add, table.read(scan.reads))).profile()
    return found


def can_be_added(given: Profile) -> bool:
    """Whether an engine's earliest and latest are also those of the rows' text."""
    ends = (text for figure, text in given.items() if figure.function in ("min", "max"))
    return all(_SORTS_AS_TEXT.fullmatch(text or "0000-") for text in ends)


def of_ranges(comparison: Comparison, side: Side, figures: Sequence[Figure], given: Sequence[Profile]) -> Profile:
    """The total of what an engine gave for each of some ranges."""
    pairs, found = {pair.name: pair for pair in comparison.pairs}, {}
    for figure in figures:
        texts = [one[figure] for one in given]
        if figure.column and figure.function in ("min", "max"):
            texts = canonical(pairs[figure.column], side)(pa.array(texts, pa.string())).to_pylist()
        found[figure] = _total(figure, texts)
    return found


def added(profiles: Sequence[Profile]) -> Profile:
    """The figures of sets of rows that share no row."""
    figures = dict.fromkeys(figure for profile in profiles for figure in profile)
    return {figure: _total(figure, [profile.get(figure) for profile in profiles]) for figure in figures}


def _total(figure: Figure, given: Sequence[str | None]) -> str | None:
    texts = [text for text in given if text is not None]
    if figure.function == "count":
        return str(sum(map(int, texts)))
    if figure.function == "sum":
        return plain(reduce(EXACT.add, map(Decimal, texts))) if texts else None
    return (min if figure.function == "min" else max)(texts, default=None)


def checks(comparison: Comparison, source: Profile, target: Profile) -> Iterator[Check]:
    def check(name: str, column: str | None, values: Sequence[str | None], part: str | None = None) -> Check:
        return Check(
            name, column, source=values[0], target=values[1], part=part, tolerance=comparison.tolerance(name, column)
        )

    sides = (source, target)
    yield check("row_count", None, [side[ROW_COUNT] for side in sides])
    for pair in comparison.pairs:
        yield check("null_rate", pair.name, [f"{nulls(side, pair.name)}/{side[ROW_COUNT]}" for side in sides])
    for pair in comparison.moments:
        for figure, part in ((Figure("min", pair.name), "earliest"), (Figure("max", pair.name), "latest")):
            yield check("date_range", pair.name, [side[figure] for side in sides], part)
    for pair in comparison.amounts:
        yield check("amount_total", pair.name, as_amounts(pair, [side[Figure("sum", pair.name)] for side in sides]))


def nulls(profile: Profile, column: str) -> int:
    return int(profile[ROW_COUNT] or 0) - int(profile[Figure("count", column)] or 0)


def as_amounts(pair: Pair, totals: Sequence[str | None]) -> list[str]:
    """To the same number of places, and no fewer than the column's own, so that 10.5 reads 10.50."""
    texts = [total or "0" for total in totals]
    own = (pair.source.scale or 0) if pair.source.kind is Kind.DECIMAL else 0
    scale = max(min(own, 6), *(len(text.partition(".")[2]) for text in texts))
    return [text if (value := number(text)) is None else f"{value:.{scale}f}" for text in texts]


def grouped(comparison: Comparison, source: Scan, target: Scan) -> tuple[list[Check], str]:
    """The worst checks of the groups that differ, and what was covered."""
    by = comparison.settings.group_by
    assert by
    pair = comparison.pair(by.column or by.day or "")
    aggregators = []
    for scan in (source, target):
        aggregators.append(Aggregator(wanted(comparison)))
        for batch in scan.rows:
            aggregators[-1].add(batch, _days(batch[pair.name], pair, comparison.zone) if by.day else batch[pair.name])
    groups = sorted(aggregators[0].groups | aggregators[1].groups, key=str)
    differing = []
    for group in groups:
        before, after = (aggregator.profile(group) for aggregator in aggregators)
        found = checks(comparison, before, after) if before != after else ()
        name = f"{pair.name} is {'NULL' if group is None else group[:80]}"
        differing += [replace(check, group=name) for check in found if _differs(check)]
    differing.sort(key=lambda check: -SEVERITY[judge(check).status])
    shown = f", of whose {len(differing):,} differences {GROUPS_KEPT} are shown" if len(differing) > GROUPS_KEPT else ""
    return differing[:GROUPS_KEPT], f"figures of {len(groups):,} groups by {'day of ' * bool(by.day)}{pair.name}{shown}"


def _differs(check: Check) -> bool:
    return judge(check, exact=True).status != "pass"


def _days(cells: Cells, pair: Pair, zone: str) -> Cells:
    if pair.either({Kind.INSTANT}) and zone != (clock := pair.zone if pair.on_wall_clock else "UTC"):
        cells = to_wall_clock(to_utc(cells, clock), zone)
    return pc.utf8_slice_codeunits(cells, 0, 10)
