"""Reading JSON and JSON Lines files that have no manifest."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

import msgspec

from tieout.config.files import FileReading
from tieout.engines.files.records import Records, decoded, inferred_source, joined, records_in
from tieout.engines.files.rows import RowSource
from tieout.engines.files.streams import File
from tieout.errors import ConfigError, data_error

MAX_DOCUMENT_BYTES = 200_000_000
MAX_LINE_BYTES = 64_000_000


def json_source(files: Sequence[File], settings: FileReading, by_line: bool) -> RowSource:
    def chunks() -> Iterator[tuple[str, Records]]:
        for file in files:
            with file.binary() as stream:
                where = str(file)
                records = _lines(stream, where) if by_line else _listed(stream, settings.records, where)
                yield from ((where, decoded(chunk, where)) for chunk in joined(records))

    return inferred_source(chunks, str(files[0]), settings.types)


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
