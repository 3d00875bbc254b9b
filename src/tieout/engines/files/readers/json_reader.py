"""JSON records as rows, from an API or from files that have no manifest. No number passes through a float."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any, TypeAlias

import msgspec
import pyarrow as pa

from tieout.config.files import FileReading
from tieout.engines.batches import BATCH_BYTES, BATCH_ROWS, text_batch
from tieout.engines.files import columns
from tieout.engines.files.readers import spellings
from tieout.engines.files.readers.type_inference import TypeInference
from tieout.engines.files.rows import RowSource
from tieout.engines.files.store import File
from tieout.engines.spill import Spill
from tieout.errors import ConfigError, data_error, suggestion
from tieout.model.selection import NO_OTHER_SIDE, OtherSide
from tieout.types.cells import Cells, CellTransform, unchanged
from tieout.types.column import Column, Kind

MAX_NESTING = 100
Records: TypeAlias = list[dict[str, Any]]
MAX_DOCUMENT_BYTES = 200_000_000
MAX_LINE_BYTES = 64_000_000


class Numeral(str):
    """A number with a point or an exponent, as it was written."""


def _raw(numeral: Any) -> msgspec.Raw:
    if not isinstance(numeral, Numeral):
        raise TypeError(f"{type(numeral).__name__} is not JSON")
    return msgspec.Raw(numeral.encode())


_decode = msgspec.json.Decoder(Records, float_hook=Numeral).decode
_encode = msgspec.json.Encoder(enc_hook=_raw, decimal_format="number").encode
_CANDIDATES = (spellings.BOOLEAN, spellings.INTEGER, spellings.DECIMAL, spellings.NUMERAL, *spellings.ISO)


def records_in(document: bytes, path: str | None, where: str) -> list[msgspec.Raw]:
    """The records of a JSON document, not yet parsed. `path` leads to their list, as `data.items`."""
    found = msgspec.Raw(document.removeprefix(b"\xef\xbb\xbf"))
    with _as_json(where):
        for step in path.split(".") if path else ():
            members = members_of(found)
            if step not in members:
                hint = suggestion(step, members)  # an object's keys can be data
                raise data_error(f"{where}: there is no '{step}' on the way to the records.", hint, instead="")
            found = members[step]
        try:
            return msgspec.json.decode(found, type=list[msgspec.Raw])
        except msgspec.ValidationError:
            hint = suggestion("", members_of(found))
            raise data_error(
                f"{where}: {path or 'this'} is not a list. Name its place in 'records'.", hint, instead=""
            ) from None


def source_of(
    records: Iterable[Any],
    where: str,
    types: Mapping[str, str] | None = None,
    other: OtherSide = NO_OTHER_SIDE,
) -> RowSource:
    """Reads `records` once, and keeps them on disk. Each is a dict, or what `records_in` gives."""
    spill = Spill()
    for chunk in joined(map(_encode, records)):
        spill.append(pa.record_batch({"json": pa.array([chunk], pa.large_binary())}))
    return inferred_source(
        lambda: ((where, decoded(batch[0][0].as_py(), where)) for batch in spill), where, types or {}, other
    )


def joined(records: Iterable[bytes | msgspec.Raw]) -> Iterator[bytes]:
    """Single records, gathered into JSON lists of a batch's size."""
    held, size = [], 0
    for record in records:
        held.append(record)
        size += len(record)
        if size >= BATCH_BYTES // 2 or len(held) >= BATCH_ROWS:
            yield b"[%b]" % b",".join(held)
            held, size = [], 0
    if held:
        yield b"[%b]" % b",".join(held)


def decoded(chunk: bytes, where: str) -> Records:
    with _as_json(where):
        return _decode(chunk)


def inferred_source(
    chunks: Callable[[], Iterator[tuple[str, Records]]],
    where: str,
    types: Mapping[str, str],
    other: OtherSide,
) -> RowSource:
    """`chunks` gives the records with their place, each time it is called. A missing member is NULL."""
    named = {name.casefold(): declared for name, declared in types.items()}
    inferences: dict[str, TypeInference] = {}
    held: dict[str, set[type]] = {}
    count = 0
    for place, records in chunks():
        count += len(records)
        names = dict.fromkeys(chain.from_iterable(records))
        columns.refuse_too_many(len(names.keys() | inferences.keys()), where)
        for name in names:
            if name not in inferences:
                declared = named.get(name.casefold(), Kind.TEXT if other.kind_of(name) is Kind.TEXT else None)
                own = columns.named(name, declared, "types") if declared else None
                inferences[name], held[name] = TypeInference(name, _CANDIDATES, own, unchanged), set()
            values = [record.get(name) for record in records]
            held[name] |= (present := set(map(type, values)) - {type(None)})
            if present & {dict, list}:
                _refuse_deep(values, f"{place}: '{name}'")
            inferences[name].add(cells_of(values), place)
    if not count:  # only the user can say which columns no records have
        inferences = {
            name: TypeInference(name, (), columns.named(name, declared, "types")) for name, declared in types.items()
        }
    columns.chosen(list(inferences), types)
    settled = {name: _settled(one, held.get(name, set()), where, other) for name, one in inferences.items()}

    def batches(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        whole = {name: settled[name][0].kind is Kind.JSON and held.get(name) != {str} for name in names}
        for _, records in chunks():
            cells = [settled[name][1](cells_of([one.get(name) for one in records], whole[name])) for name in names]
            yield text_batch(cells, names)

    return RowSource(tuple(column for column, _ in settled.values()), batches, count)


def cells_of(values: list[Any], as_json: bool = False) -> Cells:
    """Strings and numbers as they are, and anything else as JSON."""
    if as_json or not set(map(type, values)) <= {str, Numeral, type(None)}:
        kept = type(None) if as_json else (str, type(None))
        values = [value if isinstance(value, kept) else _encode(value) for value in values]
    return pa.array(values, pa.string())


def _settled(inference: TypeInference, held: set[type], where: str, other: OtherSide) -> tuple[Column, CellTransform]:
    """JSON says what is a number and what is text, so "42" stays text."""
    if not inference.named:
        if held & {dict, list}:
            return columns.column(inference.name, Kind.JSON), unchanged
        if str in held:
            inference.candidates = [one for one in inference.candidates if one in spellings.ISO]
    return inference.result(where, other.zone_of(other.named(inference.name)))


def members_of(value: msgspec.Raw) -> dict[str, msgspec.Raw]:
    try:
        return msgspec.json.decode(value, type=dict[str, msgspec.Raw])
    except msgspec.ValidationError:
        return {}


def _refuse_deep(values: list[Any], where: str) -> None:
    for _ in range(MAX_NESTING + 1):
        nested = [
            value.values() if isinstance(value, dict) else value for value in values if isinstance(value, dict | list)
        ]
        if not nested:
            return
        values = list(chain.from_iterable(nested))
    raise ConfigError(f"{where} is nested over {MAX_NESTING} levels deep, which is the limit.")


@contextmanager
def _as_json(where: str) -> Iterator[None]:
    try:
        yield
    except msgspec.ValidationError as error:
        raise data_error(
            f"{where}: each record must be a JSON object of readable values. ", error, instead=""
        ) from None
    except msgspec.DecodeError as error:
        raise data_error(f"{where}: ", error, ".", instead="JSON is malformed") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{where}: this is not UTF-8 text, which JSON must be.") from None
    except RecursionError:
        raise ConfigError(f"{where} is nested over {MAX_NESTING} levels deep, which is the limit.") from None


def json_source(files: Sequence[File], settings: FileReading, by_line: bool, other: OtherSide) -> RowSource:
    def chunks() -> Iterator[tuple[str, Records]]:
        for file in files:
            with file.binary() as stream:
                where = str(file)
                records = _lines(stream, where) if by_line else _listed(stream, settings.records, where)
                yield from ((where, decoded(chunk, where)) for chunk in joined(records))

    return inferred_source(chunks, str(files[0]), settings.types, other)


def _lines(stream: IO[bytes], where: str) -> Iterator[msgspec.Raw]:
    one_value = msgspec.json.Decoder(msgspec.Raw).decode
    for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise ConfigError(f"{where}: line {number:,} is over the limit of {MAX_LINE_BYTES:,} bytes.")
        try:
            if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                yield one_value(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise data_error(
                f"{where}: line {number:,} is not one JSON record in UTF-8.", f" {error}.", instead=""
            ) from None


def _listed(stream: IO[bytes], path: str | None, where: str) -> list[msgspec.Raw]:
    document = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(document) > MAX_DOCUMENT_BYTES:
        raise ConfigError(f"{where} is over {MAX_DOCUMENT_BYTES:,} bytes, the limit of one document. Use JSON Lines.")
    try:
        return records_in(document, path, where)
    except ConfigError as error:
        advice = "If it has a record on each line, set 'file.format' to jsonl."
        raise ConfigError(f"{error} {advice}", error.kind, summary=f"{error.summary} {advice}") from None
