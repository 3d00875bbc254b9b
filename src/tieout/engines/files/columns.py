"""The columns of a file. Their types go by the names of the kinds, such as `integer` and `decimal(12,2)`."""

import re
from collections.abc import Mapping, Sequence

from tieout.errors import ConfigError, suggestion
from tieout.types.column import Column, Kind, require

ENGINE = "file"
MAX_COLUMNS = 4096
_DECLARED = re.compile(r"([a-z]+) *(?:\( *([1-9]\d{0,3}) *(?:, *(\d{1,4}) *)?\))?")


def column(
    name: str,
    kind: Kind,
    size: int | None = None,
    scale: int | None = None,
    unsigned: bool = False,
    loose: bool = False,
) -> Column:
    digits = f"({size},{scale or 0})" if kind is Kind.DECIMAL and size else ""
    return Column(name, kind, f"{kind}{digits}", ENGINE, size, scale, unsigned=unsigned, loose=loose)


def named(name: str, declared: str, setting: str) -> Column:
    known = [kind.value for kind in Kind if kind is not Kind.OTHER]
    found = _DECLARED.fullmatch(declared.strip().lower())
    if not found or found[1] not in known or (found[2] and found[1] != Kind.DECIMAL):
        raise ConfigError(f"{setting}: a file has no type '{declared}'.{suggestion(declared, known)}")
    if not found[2]:
        return column(name, Kind(found[1]), 64 if found[1] in (Kind.INTEGER, Kind.FLOAT) else None)
    size, scale = int(found[2]), int(found[3] or 0)
    if scale > size:
        raise ConfigError(f"{setting}: {declared} has more places than digits.")
    return column(name, Kind.DECIMAL, size, scale)


def chosen(names: Sequence[str], types: Mapping[str, str]) -> dict[str, Column]:
    """The columns whose type the user names."""
    present = [Column(name, Kind.TEXT) for name in names]
    found = {require(present, name, "types").name: declared for name, declared in types.items()}
    return {name: named(name, declared, "types") for name, declared in found.items()}


def refuse_too_many(count: int, where: str) -> None:
    if count > MAX_COLUMNS:
        raise ConfigError(f"{where} has over {MAX_COLUMNS:,} columns, which is the limit.")
