"""The manifest: which files make up an output, what they hold, and which run wrote them."""

import io
import posixpath
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

import msgspec

from tieout.config.files import Format
from tieout.engines.files.store import MissingError, Store, content_hash
from tieout.errors import ConfigError
from tieout.model.staging import TargetState
from tieout.types.column import Column

Document = TypeVar("Document")


@dataclass(frozen=True)
class Entry:
    # Never a path, so that a manifest cannot lead to the removal of anything outside its folder.
    name: Annotated[str, msgspec.Meta(pattern=r"\A[^/\x00]+\Z")]
    rows: int
    bytes: int
    xxh3_128: str
    fingerprint: str = ""
    group: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    format: Format
    columns: tuple[Column, ...]
    gzip: bool = False
    delimiter: str = ","
    header: bool = True
    compression: str = "snappy"


@dataclass(frozen=True)
class Manifest:
    layout: Layout
    files: tuple[Entry, ...]
    key: tuple[str, ...] = ()
    position: TargetState = field(default_factory=TargetState)


def read(store: Store, name: str, shape: type[Document]) -> Document | None:
    try:
        with store.open(name) as file:
            return msgspec.json.decode(file.read(), type=shape)
    except MissingError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ConfigError(f"{store.label}: {name} is damaged ({error}). Restore it, or delete it.") from None


def write(store: Store, name: str, document: object) -> str:
    return store.put(name, io.BytesIO(msgspec.json.format(msgspec.json.encode(document)) + b"\n"))


def is_intact(store: Store, name: str, entry: Entry) -> bool:
    """Whether the file is as listed. A copy in another store has a new fingerprint, so its content is hashed."""
    if (fingerprint := store.fingerprint(name)) in (None, entry.fingerprint, entry.xxh3_128):
        return fingerprint is not None
    with store.open(name) as file:
        return content_hash(file) == entry.xxh3_128


def intact_files(store: Store, folder: str, entries: tuple[Entry, ...]) -> list[Entry]:
    return [entry for entry in entries if is_intact(store, posixpath.join(folder, entry.name), entry)]
