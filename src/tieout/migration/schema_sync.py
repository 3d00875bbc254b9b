"""Adding the objects that the target lacks, and then reconciling its schema with the source's. Nothing is dropped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import xxhash

from tieout.engines.schema.catalog import Catalog
from tieout.engines.schema.objects import INDEXES, NAMED, ObjectKind, SchemaObject, TableSchema
from tieout.errors import ErrorKind, TieoutError, TransientError
from tieout.migration.translation import TablePair, Translation, Translator, Wanted
from tieout.model.migration import Fate, ObjectResult

_SUFFIXES = {ObjectKind.UNIQUE: "key", ObjectKind.INDEX: "idx", ObjectKind.FOREIGN_KEY: "fkey"}


@dataclass
class TableSync:
    """One table's objects, on their way to the target."""

    pair: TablePair
    translation: Translation
    missing: list[Wanted] = field(default_factory=list)
    refusals: dict[tuple[object, ...], TieoutError] = field(default_factory=dict)  # by signature


class SchemaSync:
    def __init__(self, source: Catalog, target: Catalog, pairs: Sequence[TablePair]) -> None:
        self._source, self._target = source, target
        self._pairs = {pair.source.table.name: pair for pair in pairs}
        self._names: dict[str | None, set[str]] = {}
        self.tables = [TableSync(pair, self._translate(pair)) for pair in pairs]
        for table in self.tables:
            own = {one.name.casefold() for one in table.pair.target.objects if one.kind in INDEXES}
            distinct = {one.object.signature: one for one in table.translation.wanted[::-1]}
            lacking = [one for one in distinct.values() if _is_missing(one.object, table.pair.target)][::-1]
            table.missing = [replace(one, object=self._named(table.pair.target, one.object, own)) for one in lacking]

    def statements(self) -> Iterator[str]:
        for table, batch in self._batches():
            yield from self._target.statements(table.pair.target, [one.object for one in batch])

    def may_rewrite(self, table: TableSync) -> bool:
        """Whether its rows must be verified again afterwards."""
        return any(self._target.rewrites_rows or one.object.kind is ObjectKind.TYPE for one in table.missing)

    def apply(self) -> None:
        """A table's objects go together, which is quickest. If that is refused, one by one finds the culprit."""
        for table, batch in self._batches():
            if not self._attempt(table, batch) and len(batch) > 1:
                for wanted in batch:
                    self._attempt(table, [wanted])

    def reconcile(self) -> Iterator[ObjectResult]:
        """By what the target's catalog shows now, and not by what was sent to it."""
        for table in self.tables:
            pair = replace(table.pair, target=self._current(table.pair.target))
            part, translation = pair.job.part or "", self._translate(pair)
            for wanted in translation.wanted:
                yield ObjectResult(part, wanted.object.kind, wanted.label, *self._fate(table, pair.target, wanted))
            for left in translation.left:
                yield ObjectResult(part, left.kind, left.name, "left behind", left.reason)
            expected = [one.object.signature for one in translation.wanted]
            for own in pair.target.objects:
                if own.signature not in expected and not own.is_implied:
                    yield ObjectResult(part, own.kind, own.label, "only in the target")

    def _fate(self, table: TableSync, schema: TableSchema, wanted: Wanted) -> tuple[Fate, str, str]:
        """With the reason, and that again without any row's value."""
        if _has(schema, wanted.object):
            fault = self._target.fault(schema.table, wanted.object)
            return ("failed", fault, "") if fault else ("carried", "", "")
        if error := table.refusals.get(wanted.object.signature):
            said = (error.summary if table.pair.job.pipeline.masks else str(error)).removeprefix(f"{error.place}: ")
            is_unknown_there = wanted.is_verbatim and error.kind is ErrorKind.SETUP
            is_ours = wanted.object.kind is ObjectKind.CHECK and wanted.object.is_implied  # the source states none
            return (
                "left behind" if is_unknown_there or is_ours else "failed",
                f"the target refused it: {said}",
                error.summary,
            )
        if _has_rival(schema, wanted.object):
            return "failed", "the target has a different one. Drop that, and run again", ""
        return "failed", "the target does not have it as the source does", ""

    def _translate(self, pair: TablePair) -> Translation:
        return Translator(self._source, self._target, pair, self._pairs | {pair.source.table.name: pair}).translate()

    def _batches(self) -> Iterator[tuple[TableSync, list[Wanted]]]:
        for phase in (0, 1):
            for table in self.tables:
                if batch := [one for one in table.missing if self._target.phase(one.object) == phase]:
                    yield table, batch

    def _attempt(self, table: TableSync, batch: Sequence[Wanted]) -> bool:
        try:
            schema = self._current(table.pair.target)
            self._target.apply(self._target.statements(schema, [one.object for one in batch]))
        except TransientError:
            raise
        except TieoutError as error:
            table.refusals |= {batch[0].object.signature: error} if len(batch) == 1 else {}
            return False
        return True

    def _current(self, schema: TableSchema) -> TableSchema:
        return self._target.schema_of(self._target.table(str(schema.table.name)))

    def _named(self, schema: TableSchema, wanted: SchemaObject, own_indexes: set[str]) -> SchemaObject:
        """The source's name where it is free. Some engines keep names apart by table, and others only by schema."""
        if wanted.kind not in NAMED:
            return wanted
        home, table = schema.table.name
        if home not in self._names:
            tables = {pair.target.table.name.name for pair in self._pairs.values()}  # a dry run has not made them
            self._names[home] = {name.casefold() for name in self._target.names_in_use(home) | tables}
        is_local = wanted.kind in INDEXES and self._target.names_indexes_by_table
        taken, room = own_indexes if is_local else self._names[home], self._target.name_bytes
        long = "_".join(
            [table, wanted.name] if wanted.name else [table, *wanted.columns, _SUFFIXES.get(wanted.kind, "check")]
        )
        mark = xxhash.xxh32_hexdigest(f"{table}{wanted.signature}{len(taken)}".encode())
        choices = (wanted.name, long, f"{long.encode()[: room - 9].decode(errors='ignore')}_{mark}")
        name = next(one for one in choices if 0 < len(one.encode()) <= room and one.casefold() not in taken)
        taken.add(name.casefold())
        return replace(wanted, name=name)


def _has(schema: TableSchema, wanted: SchemaObject) -> bool:
    return any(own.signature == wanted.signature and own.counter >= wanted.next_value for own in schema.objects)


def _has_rival(schema: TableSchema, wanted: SchemaObject) -> bool:
    """An object that the new one would contradict."""
    alike = [own for own in schema.objects if own.kind is wanted.kind]
    if link := wanted.link:
        return any(own.link and (own.columns, own.link.parent) == (wanted.columns, link.parent) for own in alike)
    if wanted.kind is ObjectKind.CHECK and wanted.name:
        return any(own.name == wanted.name for own in alike)
    return wanted.kind is ObjectKind.PRIMARY_KEY and bool(alike)


def _is_missing(wanted: SchemaObject, schema: TableSchema) -> bool:
    return not _has(schema, wanted) and not _has_rival(schema, wanted)
