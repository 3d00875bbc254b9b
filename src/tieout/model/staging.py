"""What the stage step leaves for publishing."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from tieout.model.window import Window
from tieout.types.column import Column, Pair

Guard: TypeAlias = Literal["shrink", "cascade"]
_MODULUS = 2**64


@dataclass(frozen=True)
class Digest:
    """Stands for a multiset of rows, in any order: their count, and the sums of the halves of their 128-bit hashes."""

    rows: int = 0
    high: int = 0
    low: int = 0

    def __add__(self, other: Self) -> "Digest":
        return Digest(self.rows + other.rows, (self.high + other.high) % _MODULUS, (self.low + other.low) % _MODULUS)


@dataclass(frozen=True)
class Part:
    table: str
    digest: Digest
    seal: str | None = None  # the engine's own proof that the table is untouched, where it has one


@dataclass(frozen=True)
class Staging:
    connection: str  # a name, or a URL without its password
    target: str
    schema: str | None
    generation: int  # of the target, before the source was read
    creates: bool
    columns: tuple[Column, ...]
    compared: tuple[Pair, ...]
    key: tuple[str, ...]
    unique: bool  # no key is repeated
    null_keys: bool
    window: Window | None
    allow: tuple[Guard, ...]
    parts: tuple[Part, ...]

    @property
    def table(self) -> str:
        (part,) = self.parts
        return part.table

    @property
    def digest(self) -> Digest:
        return sum((part.digest for part in self.parts), Digest())
