"""Files as a target: staging them out of sight, reading them back, and publishing them."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from tieout.config.files import FileWriting
from tieout.engines import guards
from tieout.engines.checksums import digest_of
from tieout.engines.files import columns as file_columns
from tieout.engines.files import formats, manifest
from tieout.engines.files.manifest import Entry, Layout, Manifest
from tieout.engines.files.names import MAX_NAME_BYTES, WORK_FOLDER, FileName
from tieout.engines.files.output import Output
from tieout.engines.files.parquet import stored_as
from tieout.engines.files.rows import RowSource
from tieout.engines.files.splitting import split
from tieout.engines.files.store import File, Store, content_hash
from tieout.engines.protocols import Target
from tieout.engines.spill import scratch_file
from tieout.engines.sql import staging_names
from tieout.errors import ConfigError, OvertakenError, RefusedError, TieoutError
from tieout.model.staging import Digest, StagedTable, Staging, TargetState
from tieout.types.column import Column, Kind, require

_LISTING = "listing"  # a staging's own manifest. Staged files have no suffix, so no glob or event filter takes them


class FileTarget(Target):
    columns = None  # a file is made anew each time
    key = ()

    def __init__(self, store: Store, name: FileName, settings: FileWriting) -> None:
        self.store, self.name, self.settings = store, name, settings
        self.output = Output(store, name)
        self.format = name.format(settings.format)
        self.identity = store.identity(str(name))
        self.sizes_decimals = self.format == "parquet"
        self._work = name.beside(WORK_FOLDER)

    def state(self) -> TargetState:
        published = self.output.manifest()
        return published.position if published else TargetState()

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        # Text keeps the source's spelling, however loose. Parquet gives each value one spelling.
        return tuple(
            file_columns.column(c.name, c.kind, c.size, c.scale, c.unsigned, c.loose and self._is_text(c))
            for c in columns
        )

    def column(self, name: str, declared: str) -> Column:
        column = file_columns.named(name, declared, "target.types")
        if self.format != "parquet" and column.kind is not Kind.TEXT:
            raise ConfigError(f"target.types: CSV and JSON hold no value to a type, so '{name}' can only be made text.")
        return replace(column, loose=self._is_text(column) and column.kind is not Kind.TEXT)

    def definition(self, columns: Sequence[Column], key: Sequence[str]) -> str:
        lines = (f"  {c.name} {stored_as(c) if self.format == 'parquet' else c.declared}" for c in columns)
        return "\n".join([f"{self.name} ({self.format})", *lines])

    def load(self, staging: Staging, batches: Iterable[pa.RecordBatch]) -> StagedTable:
        if staging.mode == "merge":
            raise ConfigError(
                f"{self.name}: a file is replaced whole, and cannot be merged into. "
                "For a file a day, use 'window' and put {{ day }} in the name."
            )
        self._drop(staging_names.is_abandoned)
        settings, folder = self.settings, staging_names.new_name(self.name.base)
        delimiter = settings.delimiter or ("\t" if self.name.suffix.lower().startswith(".tsv") else ",")
        layout = Layout(
            self.format, staging.columns, self.name.is_gzip, delimiter, settings.header, settings.compression
        )
        by = [require(staging.columns, name, "file.group_by").name for name in settings.group_by]
        try:
            entries = [
                self._stage(
                    f"{self._work}/{folder}/{number}",
                    self.name.split_name(group, page),
                    layout,
                    rows,
                    dict(zip(by, group, strict=True)),
                )
                for number, (group, page, rows) in enumerate(split(batches, by, settings.max_rows))
            ]
            seal = manifest.write(self.store, f"{self._work}/{folder}/{_LISTING}", Manifest(layout, tuple(entries)))
            self._refuse_folded_names(folder, entries)
        except Exception:
            with suppress(TieoutError):
                self._drop(folder.__eq__)
            raise
        return StagedTable(folder, Digest(), seal)

    def staged(self, staging: Staging) -> RowSource:
        listing, names = self._listing(staging)
        files = [(listing.layout, File(self.store, name, None, listing.layout.gzip)) for name in names]
        return RowSource(staging.columns, partial(formats.read, files))

    def collision(self, staging: Staging) -> None:
        """A file has no key of its own."""

    def publish(self, staging: Staging) -> None:
        with self.output.locked(staging.state.run_id or "") as keep_lock:
            if not guards.is_published(staging, self.state()):
                listing, names = self._listing(staging)
                self._refuse_if_touched(staging, listing, names)
                new = replace(listing, key=() if staging.null_keys else staging.key, position=staging.state)
                self.output.replace(new, names, staging, self.settings, keep_lock)
        with suppress(TieoutError):  # the files are published, and the next run tidies up
            self._drop(lambda name: staging_names.is_superseded(name, staging.tables[0].name))

    def discard(self, staging: Staging) -> None:
        self._drop({staged.name for staged in staging.tables}.__contains__)

    def _is_text(self, column: Column) -> bool:
        return self.format != "parquet" or stored_as(column) == pa.string()

    def _stage(
        self, staged: str, name: str, layout: Layout, batches: Iterable[pa.RecordBatch], group: dict[str, str | None]
    ) -> Entry:
        if len(name.encode()) > MAX_NAME_BYTES:
            raise ConfigError(
                f"{self.name}: a file's name, with its group's values, is limited to {MAX_NAME_BYTES} bytes."
            )
        lengths: list[int] = []

        def counted() -> Iterator[pa.RecordBatch]:
            for batch in batches:
                lengths.append(len(batch))
                yield batch

        with scratch_file() as file:
            formats.write(layout, counted(), file)
            size, hashed = file.tell(), content_hash(file)
            return Entry(name, sum(lengths), size, hashed, self.store.put(staged, file), group)

    def _refuse_folded_names(self, folder: str, entries: Sequence[Entry]) -> None:
        is_alike = len({entry.name.casefold() for entry in entries}) < len(entries)
        if is_alike and self.store.fingerprint(f"{self._work}/{folder}/{_LISTING.upper()}"):
            raise ConfigError(f"{self.name}: two groups differ only in letter case, which this file system ignores.")

    def _listing(self, staging: Staging) -> tuple[Manifest, list[str]]:
        (staged,) = staging.tables
        if not (listing := manifest.read(self.store, f"{self._work}/{staged.name}/{_LISTING}", Manifest)):
            raise OvertakenError("its staged files are gone")
        return listing, [f"{self._work}/{staged.name}/{number}" for number in range(len(listing.files))]

    def _refuse_if_touched(self, staging: Staging, listing: Manifest, names: list[str]) -> None:
        """The same bytes are the same rows, so untouched files are not parsed again."""
        (staged,) = staging.tables
        is_sealed = self.store.fingerprint(f"{self._work}/{staged.name}/{_LISTING}") == staged.seal
        if is_sealed and all(map(partial(manifest.is_intact, self.store), names, listing.files)):
            return
        with suppress(ConfigError):
            guards.refuse_altered(staging.digest, digest_of(staging.compared, self.staged(staging)))
        raise RefusedError("altered", "the staged files were changed after the checks. Run again")

    def _drop(self, chosen: Callable[[str], bool]) -> None:
        staged = self.store.names(self._work, deep=True, start=staging_names.PREFIX)
        self.store.delete([name for name in staged if chosen(posixpath.basename(posixpath.dirname(name)))])
