"""Charts as inline SVG: no script, sharp at any width, and coloured by the page, so light, dark and print all work."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from functools import lru_cache
from html import escape
from typing import TypeAlias

from markupsafe import Markup

from tieout.report import formatting, shell

Series: TypeAlias = Sequence[float | None]  # one value for each moment; None leaves a gap
MAX_DOTS = 62  # on a longer line, only a point with no neighbour gets a dot


Point: TypeAlias = tuple[str, str, str]  # percent of the plot from its left and from its top, and an escaped label


def compact(value: float) -> str:
    """'1.5M', '12.25k', '0.004'."""
    for size, unit in _UNITS:
        if abs(value) >= size:
            return f"{value / size:.4g}{unit}"
    return f"{value:.4g}"


_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def line_chart(
    title: str,
    moments: Sequence[date | str],
    series: Mapping[str, Series],
    *,
    words: Callable[[float], str] = compact,
    note: str = "",
) -> Markup:
    """Up to four lines over days, datetimes or evenly spaced labels. The value axis includes zero."""
    lines = {name: [_finite(value) for value in values] for name, values in series.items()}
    ticks = _ticks([value for values in lines.values() for value in values if value is not None])
    xs, names = _axis(tuple(moments), str(getattr(moments[0], "tzinfo", None)) if moments else "")
    lefts, whens = list(map(str, xs)), list(map(escape, names))
    top, span = ticks[-1], ticks[-1] - ticks[0]

    def height(value: float) -> str:
        return f"{100 * (top - value) / span:.1f}"

    drawn = []
    for name, values in lines.items():
        points = [
            None if value is None else (x, height(value), f"{when}: {escape(words(value))}")
            for x, when, value in zip(lefts, whens, values, strict=True)
        ]
        drawn.append({"name": name, "path": _path(points), "dots": _dots(points)})
    marked = sorted({0, len(xs) // 2, len(xs) - 1}) if xs else []
    template = shell.environment().get_template("chart.html")
    return Markup(
        template.render(
            title=title,
            note=note,
            lines=drawn,
            levels=[(height(tick), words(tick)) for tick in ticks],
            marks=[(xs[index], names[index]) for index in marked],
        )
    )


@lru_cache(maxsize=8)
def _axis(moments: tuple[date | str, ...], zone: str) -> tuple[list[float], list[str]]:
    """Every chart of a report has the same days. `zone` is for the cache: equal moments differ in their names by it."""
    return _positions(moments), list(map(_name, moments))


def _name(at: date | str) -> str:
    if isinstance(at, str):
        return at
    return f"{formatting.short_day(at)} {at:%H:%M}" if isinstance(at, datetime) else formatting.short_day(at)


def _finite(value: float | None) -> float | None:
    return value if value is not None and abs(value) < 1e300 else None  # NaN fails this too


def _positions(moments: Sequence[date | str]) -> list[float]:
    """By elapsed time, so that a clock change does not fold the line."""
    stamps = [
        place if isinstance(at, str) else (at if isinstance(at, datetime) else datetime.combine(at, time())).timestamp()
        for place, at in enumerate(moments)
    ]
    if not stamps or stamps[-1] == stamps[0]:
        return [50.0] * len(stamps)
    return [round(100 * (stamp - stamps[0]) / (stamps[-1] - stamps[0]), 2) for stamp in stamps]


def _ticks(values: list[float]) -> list[float]:
    """Round figures that span the values and zero."""
    low, high = min([0, *values]), max([0, *values])
    if high - low < 1e-300:
        return [0, 1]
    rough = (high - low) / 3
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 2.5, 5, 10, 20) if size * power >= rough)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _path(points: list[Point | None]) -> str:
    steps = zip([None, *points], points, strict=False)
    return "".join(f"{'L' if before else 'M'}{point[0]} {point[1]}" for before, point in steps if point)


def _dots(points: list[Point | None]) -> Markup:
    """Joined here, because a template takes several times as long over a report's 200,000 dots."""
    around = zip([None, *points], points, [*points[1:], None], strict=False)
    dots = (point for before, point, after in around if point and (len(points) <= MAX_DOTS or not (before or after)))
    return Markup("".join(f'<circle cx="{x}%" cy="{y}%" r="2"><title>{label}</title></circle>' for x, y, label in dots))
