"""Finding one's way in a CREATE statement, which is the only full account that some engines give of a table."""

import re
from collections.abc import Iterator, Sequence

from tieout.types.column import Column, find

_QUOTED = r"""`(?:[^`]|``)*`|"(?:[^"]|"")*"|\[[^\]]*\]"""
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_STRING = {False: r"'(?:[^']|'')*'", True: r"'(?:[^'\\]|\\.|'')*'"}
NAME = rf"(?:{_QUOTED}|{_STRING[False]}|[\w$]+)"


class DdlText:
    """SQL, with an outline of the same length in which all that is quoted or bracketed is blotted out."""

    def __init__(self, sql: str, backslashes: bool = False) -> None:
        self.sql, self._backslashes = sql.strip(), backslashes
        pattern = f"{_STRING[backslashes]}|{_QUOTED}|({_COMMENT})"
        outline, depth = [], 0
        for character in re.sub(pattern, _blotted, self.sql, flags=re.DOTALL):
            depth -= character == ")"
            outline.append("_" if depth else character)
            depth += character == "("
        self.outline = "".join(outline)

    def all(self, pattern: str) -> Iterator[tuple[str, ...]]:
        """The text of the groups of each match in the outline."""
        for found in re.finditer(pattern, self.outline, re.IGNORECASE):
            yield tuple(self.sql[found.start(group) : found.end(group)] for group in range(1, found.re.groups + 1))

    def first(self, pattern: str) -> str | None:
        """The text of the pattern's one group."""
        return next((text for (text,) in self.all(pattern)), None)

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.outline, re.IGNORECASE) is not None

    def replaced(self, pattern: str, new: str) -> "DdlText":
        found = re.search(pattern, self.outline, re.IGNORECASE)
        return DdlText(self.sql[: found.start()] + new + self.sql[found.end() :], self._backslashes) if found else self

    def items(self) -> list["DdlText"]:
        """What commas part inside the first brackets."""
        inner = DdlText(self.first(r"\((_*)\)") or "", self._backslashes)
        return [DdlText(text, self._backslashes) for (text,) in inner.all(r"([^,\s](?:[^,]*[^,\s])?)")]

    @property
    def name(self) -> str:
        """The name that it starts with."""
        return unquoted(found[0]) if (found := re.match(NAME, self.sql)) else ""


def _blotted(found: re.Match[str]) -> str:
    return " " * len(found[0]) if found[1] else f"{found[0][0]}{'_' * (len(found[0]) - 2)}{found[0][-1]}"


def unquoted(name: str) -> str:
    return name[1:-1].replace(name[-1] * 2, name[-1]) if name[:1] in ("`", '"', "[", "'") else name


def plain_columns(items: Sequence[DdlText], columns: Sequence[Column]) -> tuple[tuple[str, ...], frozenset[str]]:
    """An index's columns, and those that descend. Nothing, if any item is more than a column."""
    names, descending = [], set()
    for item in items:
        is_plain = re.fullmatch(rf"{NAME}(\s+(ASC|DESC))?", item.sql, re.IGNORECASE)
        if not (is_plain and (column := find(columns, item.name))):
            return (), frozenset()
        names.append(column.name)
        descending |= {column.name} if item.has(r"\sDESC$") else set()
    return tuple(names), frozenset(descending)
