"""Known ways for a value to change in transit. A pattern labels the cells that it fits, and no others."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tieout.model.wording import span
from tieout.reconcile.aggregator import decimals
from tieout.types.cells import Cells, each, matching, null_unless, places
from tieout.types.column import CLOCKS, MOMENTS, NUMBERS, Kind, Pair

ENOUGH = 3  # cells, before a pattern that could be chance is believed
_PLACEHOLDERS = [
    *("None", "NULL", "null", "NaN", "nan", "NaT", r"\N", "<null>", "N/A"),
    *("0", "-1", "1970-01-01", "1900-01-01", "0000-00-00"),
]
_SECONDS = r"^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,9})?)?$"
# MySQL's latin1 is cp1252, with the five bytes that it leaves out read as themselves.
_CP1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}
_ZONE_STEP, _ZONE_SPREAD = 900, 26 * 3600


class Fit(NamedTuple):
    kind: str
    summary: str
    cells: Cells  # true where it fits


def fits(pair: Pair, before: Cells, after: Cells) -> Iterator[Fit]:
    """For cells that differ, the most telling pattern first."""
    yield from _nulls(before, after)
    if pair.either({Kind.BINARY}):
        yield from _cut(pair, before, after, unit="bytes", width=2)
    elif pair.either(MOMENTS | CLOCKS):
        yield from _times(pair, before, after)
    elif pair.either(NUMBERS):
        yield from _numbers(pair, before, after)
    else:
        yield from _texts(pair, before, after)


def _nulls(before: Cells, after: Cells) -> Iterator[Fit]:
    for null, other, kind, wording in (
        (before, after, "null_replaced", "NULL became {}"),
        (after, before, "became_null", "{} became NULL"),
    ):
        if null.null_count:
            values = set(other.filter(null.is_null()).unique()[:100].to_pylist())
            for value in filter(values.__contains__, ["", *_PLACEHOLDERS]):
                name = f"'{value}'" if value else "empty text"
                yield Fit(kind, wording.format(name), pc.and_(null.is_null(), pc.equal(other, value)))
            if kind == "became_null" or len(values) == 1:  # many different values are edits, not a stand-in
                yield Fit(kind, wording.format("a value"), null.is_null())


def _numbers(pair: Pair, before: Cells, after: Cells) -> Iterator[Fit]:
    yield Fit("leading_zeros", "leading zeros dropped", pc.equal(pc.ascii_ltrim(before, "0"), after))
    yield Fit("sign", "sign flipped", pc.equal(pc.ascii_ltrim(before, "-"), pc.ascii_ltrim(after, "-")))
    exact = decimals(pa.concat_arrays([before, after]))
    exact = exact.cast(pa.decimal256(76, exact.type.scale))
    old, new = exact[: len(before)], exact[len(before) :]
    had, kept = pc.max(places(before)).as_py() or 0, pc.max(places(after)).as_py() or 0
    declared = 0 if pair.target.kind is Kind.INTEGER else pair.target.scale
    if declared is not None and declared < had:
        yield from _roundings(old, new, max(had, pair.source.scale or 0), declared, least=1)
    elif kept < had:  # 10.11 and 10.10 alone are one cent apart, not rounded
        yield from _roundings(old, new, had, kept, least=1 if kept > 1 else ENOUGH)
    doubles = [matching(cells, r"^-?\d+(\.\d+)?$").cast(pa.float64()) for cells in (before, after)]
    for width, name in ((pa.float64(), "double"), (pa.float32(), "single")):
        rough, other = (cells.cast(width, safe=False) for cells in doubles)
        if (alike := pc.equal(rough, other)).true_count:
            through = pc.or_(*(pc.equal(text, after) for text in _spellings(null_unless(alike, rough))))
            yield Fit("rounded", f"rounded to a {name}-precision float", through)
    digits = [pc.ascii_trim(pc.replace_substring(cells, ".", ""), "0") for cells in (before, after)]
    yield Fit("scaled", "decimal point moved", _if_enough(pc.and_(pc.equal(*digits), new.is_valid()), ENOUGH))


def _spellings(floats: Cells) -> list[Cells]:
    texts = (floats.cast(pa.string()), floats.cast(pa.float64()).cast(pa.string()))
    return [each(cells, lambda text: format(Decimal(text), "f"), where="e") for cells in texts]


def _roundings(old: Cells, new: Cells, had: int, kept: int, least: int) -> Iterator[Fit]:
    def result(mode: str) -> Cells:
        return pc.equal(pc.round(old, kept, mode), new)

    change = f"from {had} to {kept} places"
    rounded, cut = pc.or_(result("half_towards_infinity"), result("half_to_even")), result("towards_zero")
    found = [Fit("rounded", f"rounded {change}", rounded), Fit("truncated", f"cut {change}", cut)]
    for fit in sorted(found, key=lambda fit: -fit.cells.true_count):  # half of all cells fit both
        yield fit._replace(cells=_if_enough(fit.cells, least))


def _if_enough(cells: Cells, least: int) -> Cells:
    return cells if cells.true_count >= least else pa.repeat(False, len(cells))


def _times(pair: Pair, before: Cells, after: Cells) -> Iterator[Fit]:
    if pair.either(MOMENTS):
        dateless = pc.equal(pc.utf8_slice_codeunits(before, 0, 10), after)
        least = 1 if pair.target.kind is Kind.DATE else max(ENOUGH, len(before) // 2)  # a shift can land on midnight
        yield Fit("truncated", "time of day dropped", _if_enough(dateless, least))
    old, new = (_split(cells, pair.either(MOMENTS)) for cells in (before, after))
    gap = pc.subtract(new[0], old[0])
    shifts = null_unless(pc.and_(pc.equal(old[1], new[1]), pc.less_equal(pc.abs(gap), _ZONE_SPREAD)), gap)
    for shift in shifts.unique().drop_null().to_pylist():
        if not shift % _ZONE_STEP:
            yield Fit("time_shift", f"shifted by {span(Decimal(shift))}", pc.equal(shifts, shift))
    nanoseconds = pc.add(
        pc.multiply(null_unless(pc.less_equal(pc.abs(gap), 1), gap), 10**9), pc.subtract(new[1], old[1])
    )
    for name, step in (("seconds", 10**9), ("milliseconds", 10**6), ("microseconds", 10**3)):
        is_whole = pc.equal(pc.multiply(pc.divide(new[1], step), step), new[1])
        cut = pc.and_(pc.less(nanoseconds, 0), pc.greater(nanoseconds, -step))
        found = [
            Fit("truncated", f"cut to whole {name}", pc.and_(is_whole, cut)),
            Fit(
                "rounded", f"rounded to whole {name}", pc.and_(is_whole, pc.less_equal(pc.abs(nanoseconds), step // 2))
            ),
        ]
        yield from sorted(found, key=lambda fit: -fit.cells.true_count)
    if pair.either(MOMENTS):
        swapped = pc.replace_substring_regex(before, r"^(\d{4})-(\d\d)-(\d\d)", r"\1-\3-\2")
        yield Fit("day_month", "day and month swapped", pc.equal(swapped, after))


def _split(cells: Cells, has_date: bool) -> tuple[Cells, Cells]:
    """Whole seconds, and nanoseconds."""
    cells = matching(cells if has_date else pc.binary_join_element_wise("1970-01-01", cells, " "), _SECONDS)
    whole = pc.utf8_slice_codeunits(pc.binary_join_element_wise(cells, "00:00:00", " "), 0, 19)
    seconds = pc.strptime(whole, "%Y-%m-%d %H:%M:%S", "s", error_is_null=True).cast(pa.int64())
    return seconds, pc.ascii_rpad(pc.utf8_slice_codeunits(cells, 20), 9, "0").cast(pa.int64())


def _texts(pair: Pair, before: Cells, after: Cells) -> Iterator[Fit]:
    trimmed = pc.equal(pc.utf8_trim_whitespace(before), pc.utf8_trim_whitespace(after))
    yield Fit("whitespace", "blanks added or dropped at the ends", trimmed)
    for summary, original, mangled, damage in (
        ("UTF-8 read as Latin-1", before, after, _as_latin1),
        ("UTF-8 read as Latin-1", before, after, _as_cp1252),
        ("the source holds UTF-8 read as Latin-1", after, before, _as_cp1252),
    ):
        yield Fit("encoding", summary, pc.equal(each(original, damage, where="[^[:ascii:]]"), mangled))
    lost = [pc.replace_substring_regex(cells, r"(?:[^[:ascii:]]|\?)+", "?") for cells in (before, after)]
    has_mark = pc.greater(*(pc.count_substring_regex(cells, "[?\ufffd]") for cells in (after, before)))
    yield Fit(
        "encoding", "characters outside the target's character set became '?'", pc.and_(pc.equal(*lost), has_mark)
    )
    yield Fit(
        "encoding", "Unicode normal form changed", pc.equal(*(pc.utf8_normalize(c, "NFD") for c in (before, after)))
    )
    yield Fit("case", "letter case changed", pc.equal(pc.utf8_lower(before), pc.utf8_lower(after)))
    yield Fit(
        "line_ends", "line ends changed", pc.equal(*(pc.replace_substring(c, "\r\n", "\n") for c in (before, after)))
    )
    yield Fit(
        "leading_zeros", "leading zeros dropped", pc.equal(pc.ascii_ltrim(matching(before, r"^\d+$"), "0"), after)
    )
    yield from _cut(pair, before, after, unit="characters", width=1)


def _as_latin1(text: str) -> str:
    return text.encode().decode("latin-1")


def _as_cp1252(text: str) -> str:
    return _as_latin1(text).translate(_CP1252)


def _cut(pair: Pair, before: Cells, after: Cells, unit: str, width: int) -> Iterator[Fit]:
    lengths = pc.utf8_length(after)
    shorter = pc.mode(lengths.filter(pc.greater(pc.utf8_length(before), lengths)))
    likely = [(pair.target.size or 0) * width, *(found["mode"] for found in shorter.to_pylist())]
    for length in filter(None, dict.fromkeys(likely)):
        start = pc.utf8_slice_codeunits(before, 0, length)
        cut = pc.or_(pc.equal(start, after), pc.equal(pc.ascii_rtrim(start, " "), after))
        yield Fit("truncated", f"cut at {length // width:,} {unit}", cut)
