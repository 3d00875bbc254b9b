"""The published files of one name, and changing them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import reduce

from tieout.config.files import FileReading, FileWriting
from tieout.engines.files import manifest, sources
from tieout.engines.files.manifest import Entry, Manifest
from tieout.engines.files.names import WORK_FOLDER, FileName
from tieout.engines.files.rows import RowSource
from tieout.engines.files.store import File, Store
from tieout.engines.guards import refuse_shrinking
from tieout.errors import ConfigError, RefusedError
from tieout.model.staging import Staging
from tieout.types.column import MOMENTS, find


@dataclass(frozen=True)
class Output:
    store: Store
    name: FileName

    def manifest(self) -> Manifest | None:
        return manifest.read(self.store, self.name.manifest, Manifest)

    def locked(self, holder: str) -> AbstractContextManager[Callable[[], None]]:
        return self.store.lock(self.name.beside(WORK_FOLDER, f"{self.name.base}.lock"), holder)

    def replace(
        self,
        new: Manifest,
        staged: Sequence[str],
        staging: Staging,
        settings: FileWriting,
        keep_lock: Callable[[], None],
    ) -> None:
        earlier = self.manifest()
        published, unfinished = self._ours(earlier)
        ours, wanted = {entry.name for entry in (*published, *unfinished)}, {entry.name for entry in new.files}
        others = sorted(name for name in wanted - ours if self.store.fingerprint(self.name.beside(name)))
        self._refuse_overwriting([entry.name for entry in published], others, settings)
        covered = sum(entry.rows for entry in published) + sum(
            self._rows_of(name, staging, settings) for name in others
        )
        if earlier and published and staging.scope:
            _refuse_rows_outside(sources.own_files(self.store, self.name.folder, earlier, published), staging)
        refuse_shrinking(staging, covered)

        manifest.write(self.store, self.name.intent, [*unfinished, *new.files])
        placed = []
        for entry, source in zip(new.files, staged, strict=True):
            keep_lock()
            placed.append(replace(entry, fingerprint=self.store.place(source, self.name.beside(entry.name))))
        keep_lock()
        self.store.delete([self.name.beside(name) for name in sorted(ours - wanted)])
        manifest.write(self.store, self.name.manifest, replace(new, files=tuple(placed)))
        self.store.delete([self.name.intent])

    def remove(self) -> None:
        if not self.store.fingerprint(self.name.manifest) and not self.store.fingerprint(self.name.intent):
            return
        with self.locked("remove"):
            published, unfinished = self._ours(self.manifest())
            self.store.delete([self.name.beside(entry.name) for entry in (*published, *unfinished)])
            self.store.delete([self.name.manifest, self.name.intent])

    def _ours(self, earlier: Manifest | None) -> tuple[list[Entry], list[Entry]]:
        """The files that Tieout wrote and nobody has changed since."""
        intended = manifest.read(self.store, self.name.intent, tuple[Entry, ...]) or ()
        published = manifest.intact_files(self.store, self.name.folder, earlier.files if earlier else ())
        return published, manifest.intact_files(self.store, self.name.folder, intended)

    def _refuse_overwriting(self, published: list[str], others: list[str], settings: FileWriting) -> None:
        if others and settings.replace is not True:
            fault = f"{self.name.beside(others[0])} exists, and Tieout did not write it or it has been changed"
        elif published and settings.replace is False:
            fault = f"{self.name.beside(published[0])} exists from an earlier run"
        else:
            return
        raise RefusedError("exists", f"{fault}. To overwrite it, set 'replace' to true")

    def _rows_of(self, base: str, staging: Staging, settings: FileWriting) -> int:
        """The row count of a file that Tieout did not write. An unreadable file counts as one row."""
        file = File(self.store, self.name.beside(base), None, self.name.is_gzip)
        with suppress(ConfigError):
            rows = sources.external_source([file], FileReading(format=settings.format))
            if staging.scope:
                _refuse_rows_outside(rows, staging)
            return rows.estimate or 0
        if staging.scope:
            raise RefusedError("window", f"{file.name} cannot be read, so it may hold rows outside the window")
        return 1


def _refuse_rows_outside(rows: RowSource, staging: Staging) -> None:
    """A file is replaced whole, which must not cost it the rows of other days."""
    if not rows.estimate:
        return
    found = [(wanted, find(rows.columns, wanted.column)) for wanted in staging.scope]
    is_comparable = all(column and (wanted.values or column.kind in MOMENTS) for wanted, column in found)
    inside = reduce(RowSource.within, staging.scope, rows).count() if is_comparable else 0
    if outside := rows.estimate - inside:
        raise RefusedError(
            "window",
            f"the file holds {outside:,} row(s) outside the window, which replacing it would lose. "
            "Put {{ day }} in its name, or choose the rows with 'where' and not 'window'",
        )
