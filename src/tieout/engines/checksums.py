"""128-bit hashes of rows of canonical text, and the checksums that they add up to."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from tieout.engines.protocols import Source
from tieout.model.staging import Digest
from tieout.types.cells import Cells
from tieout.types.column import Pair
from tieout.types.equality import canonical

HASH = pa.binary(16)
_AT_ONCE = 4096  # rows, which as Python objects stay in the processor's cache
# UTF-8 never uses these two bytes, so no text can pass for a boundary or for NULL.
_BOUNDARY = b"\xff"
_NULL = pc.JoinOptions("replace", b"\xfe")


def hashes(columns: Sequence[Cells]) -> pa.Array:
    lines = pc.binary_join_element_wise(*(cells.view(pa.binary()) for cells in columns), _BOUNDARY, options=_NULL)
    pieces = (lines[start : start + _AT_ONCE].to_pylist() for start in range(0, len(lines), _AT_ONCE))
    joined = b"".join([b"".join(map(xxh3_128_digest, piece)) for piece in pieces])
    return pa.Array.from_buffers(HASH, len(lines), [None, pa.py_buffer(joined)])


def halves(hashed: pa.Array) -> NDArray[np.uint64]:
    return np.frombuffer(hashed.buffers()[1], "<u8", 2 * len(hashed), 16 * hashed.offset).reshape(-1, 2)


def digest(hashed: pa.Array) -> Digest:
    both = halves(hashed)
    return Digest(len(hashed), int(both[:, 0].sum()), int(both[:, 1].sum()))


def digest_of(pairs: Sequence[Pair], *tables: Source) -> Digest:
    """The checksum of rows in the target's types."""
    return sum((digest(hashes(cells)) for cells in _canonical(pairs, tables)), Digest())


def column_digests(pairs: Sequence[Pair], *tables: Source) -> list[Digest]:
    sums = [Digest()] * len(pairs)
    for cells in _canonical(pairs, tables):
        sums = [total + digest(hashes([one])) for total, one in zip(sums, cells, strict=True)]
    return sums


def _canonical(pairs: Sequence[Pair], tables: Sequence[Source]) -> Iterator[list[Cells]]:
    rules, names = [canonical(pair, "target") for pair in pairs], [pair.target.name for pair in pairs]
    for batch in (batch for table in tables for batch in table.read(names) if len(batch)):
        yield [rule(batch[name]) for rule, name in zip(rules, names, strict=True)]


def identities(*sides: pa.Array) -> tuple[list[NDArray[np.int64]], int]:
    """Number the distinct hashes from zero. Gives each side's numbers, and how many there are."""
    encoded = pa.concat_arrays(sides).dictionary_encode()
    numbers = encoded.indices.to_numpy().astype(np.int64)
    return np.split(numbers, np.cumsum([len(side) for side in sides[:-1]])), len(encoded.dictionary)


def ranks(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each entry, how many equal ones come before it."""
    order = np.argsort(numbers, kind="stable")
    ordered = numbers[order]
    ranked = np.empty_like(numbers)
    ranked[order] = np.arange(len(numbers)) - np.searchsorted(ordered, ordered)
    return ranked
