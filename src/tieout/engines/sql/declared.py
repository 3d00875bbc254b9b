"""Taking apart a type as SQL writes it."""

import re
from typing import NamedTuple

_SIZE = re.compile(r"\s*\(\s*(\d+)\s*(?:,\s*(-?\d+)\s*)?\)")


class Declared(NamedTuple):
    name: str  # in lower case, without its numbers
    first: int | None
    second: int | None


def parse(declared: str) -> Declared:
    size = _SIZE.search(declared)
    first, second = (None if number is None else int(number) for number in size.groups()) if size else (None, None)
    return Declared(_SIZE.sub("", declared).strip().lower(), first, second)
