"""From a name or a glob to its files, and from them to rows."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from tieout.config.files import FileReading
from tieout.engines.files import formats, manifest
from tieout.engines.files.manifest import Entry, Manifest
from tieout.engines.files.names import FileName, is_hidden
from tieout.engines.files.readers.csv_reader import csv_grid
from tieout.engines.files.readers.grid_source import grid_source
from tieout.engines.files.readers.json_reader import json_source
from tieout.engines.files.readers.parquet_reader import parquet_source, partitions
from tieout.engines.files.rows import RowSource
from tieout.engines.files.splitting import MAX_FILES
from tieout.engines.files.store import File, Store
from tieout.errors import ConfigError, suggestion
from tieout.model.selection import NO_OTHER_SIDE, OtherSide

_WILD = re.compile(r"[*?\[]")
_ONLY_FOR = {"sheet": ("xlsx",), "quoting": ("csv",), "skip_if": ("csv", "xlsx")}


def open_source(store: Store, name: str, settings: FileReading, other: OtherSide) -> RowSource:
    output = FileName.of(name)
    own = manifest.read(store, output.manifest, Manifest)
    if own and [entry.name for entry in own.files] != [output.base]:  # a set of files, under the name of the set
        rows = _whole_set(store, output, own, settings, other)
    else:
        files = _files(store, [name] if store.fingerprint(name) else _matching(store, name, other))
        base = name[: _WILD.split(name)[0].rfind("/") + 1]
        is_partitioned = any(partitions(file.name.removeprefix(base)) and _is_parquet(file, settings) for file in files)
        known = None if _overrides_manifest(settings) or is_partitioned else _from_manifests(store, files)
        rows = known or external_source(files, settings, other, base)
    return replace(rows, identity=store.identity(name))


def may_read(store: Store, table: str, name: str) -> bool:
    """Whether a file of this name is, or would be, among those that `table` stands for."""
    output = FileName.of(table)
    own = None if _WILD.search(table) else manifest.read(store, output.manifest, Manifest)
    parts = [output.beside(entry.name) for entry in own.files] if own else []
    return name in parts or _fits(name.split("/"), table.split("/"))


def own_files(store: Store, folder: str, written: Manifest, entries: Sequence[Entry]) -> RowSource:
    files = _files(store, [posixpath.join(folder, entry.name) for entry in entries])
    batches = partial(formats.read, [(written.layout, file) for file in files])
    return RowSource(written.layout.columns, batches, sum(entry.rows for entry in entries), key=written.key)


def external_source(
    files: Sequence[File], settings: FileReading, other: OtherSide = NO_OTHER_SIDE, base: str = ""
) -> RowSource:
    found, *others = sorted({FileName.of(file.name).read_format(settings.format) for file in files})
    if others:
        raise ConfigError(f"{files[0].store.label}: the files are of several formats: {', '.join([found, *others])}.")
    for setting, fitting in _ONLY_FOR.items():
        if found not in fitting and getattr(settings, setting) not in (None, {}):
            raise ConfigError(f"{files[0]}: 'file.{setting}' is only for {' and '.join(fitting)}. Remove it.")
    if found == "parquet":
        if settings.types:
            raise ConfigError(f"{files[0]}: Parquet has its own types. Remove 'file.types'.")
        return parquet_source(files, base)
    if found == "xlsx":
        from tieout.engines.files.readers.excel import sheet_grid  # openpyxl is slow to import

        return grid_source([sheet_grid(file, settings) for file in files], settings, other)
    if found == "csv":
        return grid_source([csv_grid(file, settings) for file in files], settings, other)
    return json_source(files, settings, found == "jsonl", other)


def _is_parquet(file: File, settings: FileReading) -> bool:
    return FileName.of(file.name).read_format(settings.format) == "parquet"


def _overrides_manifest(settings: FileReading) -> bool:
    return bool(settings.types or settings.skip_if or settings.sheet)


def _whole_set(store: Store, output: FileName, own: Manifest, settings: FileReading, other: OtherSide) -> RowSource:
    # The fingerprints are noted first, so that a file replaced after the test is found when it is read.
    rows = own_files(store, output.folder, own, own.files)
    for entry in own.files:
        if not manifest.is_intact(store, output.beside(entry.name), entry):
            raise ConfigError(
                f"{store.label}: {output.beside(entry.name)} is missing, or is not what the manifest of {output.base} "
                f"lists. Publish it again, or read the files as they are with {output.stem}_*{output.suffix}."
            )
    if _overrides_manifest(settings) and own.files:
        return external_source(_files(store, [output.beside(entry.name) for entry in own.files]), settings, other)
    return rows


def _from_manifests(store: Store, files: Sequence[File]) -> RowSource | None:
    """Read the files with the types in their manifests. None unless each file matches a manifest."""
    listed: dict[str, tuple[Manifest, Entry]] = {}
    for name in _manifests_of(store, files):
        if own := manifest.read(store, name, Manifest):
            listed |= {FileName.of(name).beside(entry.name): (own, entry) for entry in own.files}
    if not all(file.name in listed and manifest.is_intact(store, file.name, listed[file.name][1]) for file in files):
        return None
    manifests, entries = zip(*(listed[file.name] for file in files), strict=True)
    first = manifests[0]
    if any(other.layout.columns != first.layout.columns for other in manifests):
        return None
    batches = partial(formats.read, [(own.layout, file) for own, file in zip(manifests, files, strict=True)])
    key = first.key if all(other is first for other in manifests) else ()
    return RowSource(first.layout.columns, batches, sum(entry.rows for entry in entries), key=key)


def _manifests_of(store: Store, files: Sequence[File]) -> list[str]:
    """The manifests that may list these files, alone or in a split output."""
    outputs = _possible_outputs([file.name for file in files])
    possible = {output.manifest for output in outputs}
    present = (found for folder in {name.folder for name in outputs} for found in store.names(folder, start="_"))
    return [name for name in present if name in possible]


def _possible_outputs(names: Sequence[str]) -> set[FileName]:
    """The outputs that these files may be, or be parts of."""
    parsed = map(FileName.of, names)
    return {replace(name, stem=name.stem[: end.start()]) for name in parsed for end in re.finditer(r"_|\Z", name.stem)}


def _written_for(store: Store, names: Sequence[str], other: OtherSide) -> set[str]:
    """Those of the files that are the other side itself, or what a run for this day or another wrote as it."""
    found = set()
    for output in _possible_outputs(names) if other.identity else ():
        if (identity := store.identity(str(output))) == other.identity:
            found.add(str(output))
        if identity == other.identity or fnmatchcase(identity, other.on_any_day):
            own = manifest.read(store, output.manifest, Manifest)
            entries = (*(own.files if own else ()), *(manifest.read(store, output.intent, tuple[Entry, ...]) or ()))
            found |= {output.beside(entry.name) for entry in entries}
    return found


def _files(store: Store, names: Sequence[str]) -> list[File]:
    return [File(store, name, store.fingerprint(name), FileName.of(name).is_gzip) for name in names]


def _matching(store: Store, pattern: str, other: OtherSide) -> list[str]:
    wild = _WILD.search(pattern)
    folder, start = posixpath.split(pattern[: wild.start()] if wild else pattern)
    skip = len(folder) + bool(folder)
    steps = pattern[skip:].split("/")
    present = [name[skip:] for name in store.names(folder, len(steps) > 1 or "**" in steps, start if wild else "")]
    present = [name for name in present if not is_hidden(name)]
    found = [posixpath.join(folder, name) for name in present if wild and _fits(name.split("/"), steps)]
    found = sorted(set(found) - _written_for(store, found, other))
    if not found:
        raise ConfigError(f"{store.label}: there is no file '{pattern}'.{suggestion(pattern[skip:], present[:1000])}")
    if len(found) > MAX_FILES:
        raise ConfigError(f"{store.label}: '{pattern}' matches {len(found):,} files. The limit is {MAX_FILES:,}.")
    return found


def _fits(path: list[str], steps: list[str]) -> bool:
    """`*` stays within a folder, and `**` stands for any number of folders."""
    if not path or not steps:
        return not path and not steps
    if steps[0] == "**":
        return len(steps) == 1 or _fits(path, steps[1:]) or _fits(path[1:], steps)
    return fnmatchcase(path[0], steps[0]) and _fits(path[1:], steps[1:])
