"""Drafting a suite's expectations from profiles. Each leaves room for ordinary new rows, and says why it is there."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Any, TypeAlias

from tieout.quality.profile import EMAIL, ColumnProfile, regex_of
from tieout.types.column import Kind

Entry: TypeAlias = dict[str, Any]  # one expectation, as a suite's file has it

MIN_VALUES = 20  # fewer say too little about the next one
MIN_SIGHTINGS = 3  # where one value is rarer, there are likely others that were not seen
ROOM = 3
_IDENTIFIER = re.compile(r"(?i:(^|_)(id|key|uuid|guid|no|number|code|ref|reference|sku|email))$|[a-z]I[dD]$")
_CODE = re.compile(r"(?=.*9)[Aa9_./:#+-]{1,12}")
_GROWING = re.compile(r"\d{4}")  # a year, a day or a serial number


@dataclass(frozen=True)
class TableFacts:
    """What the pipeline and the catalog say of the table."""

    key: Sequence[str]
    masked: frozenset[str]
    growing: frozenset[str]  # the cursor, the partition and foreign keys, whose new values are ordinary
    day: date
    is_whole: bool  # each run checks all rows, and not a window or an increment


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name))


def draft(profiles: Sequence[ColumnProfile], table: TableFacts) -> list[Entry]:
    entries = []
    if len(table.key) > 1:
        why = f"{', '.join(table.key)} are unique together, because they are the key"
        entries.append(entry("compound_columns_to_be_unique", why, column_list=list(table.key)))
    for one in profiles:
        entries += _presence(one, table)
        if one.column.name not in table.masked and one.values >= MIN_VALUES:
            entries += _values(one, table)
    return entries + _freshness([one for one in profiles if one.column.name not in table.masked], table)


def entry(kind: str, description: str, severity: str | None = None, **kwargs: Any) -> Entry:
    name = kind if kind.endswith("_expectation") else f"expect_{kind}"
    return {"type": name, "kwargs": kwargs, "description": description} | ({"severity": severity} if severity else {})


def _presence(one: ColumnProfile, table: TableFacts) -> Iterator[Entry]:
    """These quote no value, so masked columns get them too."""
    name, is_ample = one.column.name, one.values >= MIN_VALUES
    if not one.nulls and (name in table.key or not one.column.nullable or is_ample):
        seen = f"all {one.rows:,} rows had a value" if one.column.nullable else "the source requires a value"
        why = "it is in the key" if name in table.key else seen
        yield entry("column_values_to_not_be_null", f"{name} is never NULL, because {why}", column=name)
    if list(table.key) == [name]:
        yield entry("column_values_to_be_unique", f"{name} is unique, because it is the key", column=name)
    elif one.is_unique and is_ample and name not in table.growing and name not in table.key:
        rule = f"{name} is unique" if table.is_whole else f"{name} is unique among each run's rows"
        why = f"{rule}, because it is named like an identifier and none of {one.values:,} values came twice"
        yield entry("column_values_to_be_unique", why, column=name)


def _values(one: ColumnProfile, table: TableFacts) -> Iterator[Entry]:
    name, seen = one.column.name, f"{one.values:,} values"
    grows = name in table.growing or name in table.key
    if one.bounds:
        yield from _range(one, grows or is_identifier(name))
    elif one.days:
        first, last = (int(day[:4]) for day in (min(one.days), max(one.days)))
        since = first - max(last - first, 10)
        why = f"{name} is in {since} or later, because the earliest of {seen} was in {first}"
        yield entry("column_values_to_be_between", why, column=name, min_value=f"{since:04}-01-01")
    elif one.column.kind is not Kind.TEXT or one.column.dated or one.column.padded:
        return
    elif one.all_emails:
        why = f"{name} looks like an email address, because all {seen} did"
        yield entry("column_values_to_match_regex", why, column=name, regex=EMAIL)
    elif one.counts and not grows and _is_closed_set(one):
        why = f"{name} is one of {len(one.counts)} known values, because {seen} held no other"
        yield entry("column_values_to_be_in_set", why, column=name, value_set=sorted(one.counts))
    elif one.shapes and _CODE.fullmatch(shape := min(one.shapes)):
        why = f"{name} has the form {shape} (A and a are letters, 9 is digits), because all {seen} had"
        yield entry("column_values_to_match_regex", why, column=name, regex=regex_of(shape))


def _is_closed_set(one: ColumnProfile) -> bool:
    assert one.counts
    are_labels = not any(len(value) > 60 or _GROWING.search(value) for value in one.counts)
    return are_labels and min(one.counts.values()) >= MIN_SIGHTINGS and one.values >= 5 * len(one.counts)


def _range(one: ColumnProfile, grows: bool) -> Iterator[Entry]:
    assert one.bounds
    name, least, most = one.column.name, min(one.bounds), max(one.bounds)
    reach = _round_up(max(-least, most) * ROOM)
    if least >= 0 and (grows or not most):
        why = f"{name} is not negative, because none of {one.values:,} values was"
        yield entry("column_values_to_be_between", why, column=name, min_value=0)
    elif not grows and reach < 2**63:
        low = 0 if least >= 0 else -reach
        seen = " to ".join(f"{end.normalize():,f}" for end in (least, most))
        why = f"{name} is from {low:,} to {reach:,}, which leaves room around the {seen} seen"
        yield entry("column_values_to_be_between", why, column=name, min_value=low, max_value=reach)


def _round_up(value: Decimal) -> int:
    """To 1, 2 or 5 with zeros after it."""
    scale: int = 10 ** max(value.adjusted(), 0)
    return next(step * scale for step in (1, 2, 5, 10) if step * scale >= value)


def _freshness(profiles: Sequence[ColumnProfile], table: TableFacts) -> list[Entry]:
    """For the column that is most surely kept up to date. A window or an increment may rightly have no rows."""
    found = []
    for one in profiles if table.is_whole else ():
        try:
            days = [date.fromisoformat(day) for day in sorted(one.days or ())[-30:]]
        except ValueError:  # text such as 2024-02-30
            continue
        if len(days) < 5:
            continue
        age, gap = (table.day - days[-1]).days, max((later - day).days for day, later in pairwise(days))
        if -2 <= age <= max(gap, 3) <= 31:  # neither planned dates nor a column that has stopped
            found.append((gap, one.column.name))
    if not found:
        return []
    gap, name = min(found)
    allowed = 2 * gap + 3
    why = f"{name} has a value from the last {allowed} days, because its recent days were at most {gap} apart"
    bound = {"$PARAMETER": f"business_day_minus_{allowed}"}
    return [entry("column_max_to_be_between", why, "warning", column=name, min_value=bound)]
