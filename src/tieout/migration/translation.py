"""What each object of a source table must be in the target, or why it cannot be there."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tieout.engines.schema.catalog import Catalog
from tieout.engines.schema.expressions import Expression, family
from tieout.engines.schema.objects import INDEXES, Link, ObjectKind, SchemaObject, TableSchema, Uncarried
from tieout.engines.sql.session import TableName
from tieout.model.job import TableJob
from tieout.types.column import Column, Kind, find, require


@dataclass(frozen=True)
class TablePair:
    job: TableJob
    source: TableSchema
    target: TableSchema

    @property
    def columns(self) -> dict[str, Column]:
        """The target's column for each one that is copied, by the source's name."""
        pipeline, columns = self.job.pipeline, self.source.table.columns
        copied = [require(columns, name, "source.columns") for name in pipeline.source.columns] or columns
        found = {one.name: find(self.target.table.columns, pipeline.renamed(one.name)) for one in copied}
        return {name: column for name, column in found.items() if column}


@dataclass(frozen=True)
class Wanted:
    """An object as the target should have it."""

    label: str  # its name in the source
    object: SchemaObject
    is_verbatim: bool = False  # passed on unread, so it may need something that the target lacks


@dataclass
class Translation:
    wanted: list[Wanted] = field(default_factory=list)
    left: list[Uncarried] = field(default_factory=list)


class _CannotCarryError(Exception):
    pass


class Translator:
    """For one table. `others` has every table that is in the target, by the source's name."""

    def __init__(
        self, source: Catalog, target: Catalog, pair: TablePair, others: Mapping[TableName, TablePair]
    ) -> None:
        self._target, self._pair, self._others, self._columns = target, pair, others, pair.columns
        self._table = pair.target.table
        self._is_same_engine = source.dialect == target.dialect
        self._is_same_product = source.version.split()[0] == target.version.split()[0]
        self._keeps_names = all(name == column.name for name, column in self._columns.items())

    def translate(self) -> Translation:
        found = Translation(left=[one for one in self._pair.source.uncarried if not self._comes_with_its_type(one)])
        for own in self._pair.source.objects:
            if (
                own.kind is ObjectKind.CHECK
                and own.is_implied
                and own.meaning
                and self._keeps_type(own.meaning.columns[0])
            ):
                continue
            try:
                found.wanted.append(self._translated(own))
            except _CannotCarryError as reason:
                found.left.append(Uncarried(own.kind, own.label, str(reason)))
        for wanted in found.wanted[::-1]:
            others = [one.object for one in found.wanted if one is not wanted]
            if obstacle := self._target.obstacle(self._table, wanted.object, others):
                found.wanted.remove(wanted)
                found.left.append(Uncarried(wanted.object.kind, wanted.label, obstacle))
        found.wanted[:0] = self._key_types(found.wanted)
        found.left += self._lost_columns()
        return found

    def _translated(self, own: SchemaObject) -> Wanted:
        names = dict(zip(own.columns, (self._column(name).name for name in own.columns), strict=True))
        new = replace(
            own,
            columns=tuple(names[name] for name in own.columns),
            descending=frozenset(names[name] for name in own.descending),
            unvalidated=own.unvalidated and self._is_same_engine,
        )
        if own.limit and not self._is_same_engine:
            raise _CannotCarryError(own.limit)
        if own.link:
            return Wanted(own.label, self._linked(new))
        if own.kind in (ObjectKind.DEFAULT, ObjectKind.CHECK):
            if understood := own.meaning and self._respelled(new, own.meaning):
                return Wanted(own.label, understood)
            if own.is_implied or not (self._is_same_product and self._keeps_names):
                raise _CannotCarryError(f"{own.text or 'its rule'} has no exact translation")
            return Wanted(own.label, new, is_verbatim=True)
        if own.kind in INDEXES:
            return self._index(own, new)
        return Wanted(own.label, new, is_verbatim=own.kind is ObjectKind.COLLATION)

    def _index(self, own: SchemaObject, new: SchemaObject) -> Wanted:
        is_verbatim = bool(own.text) and self._is_same_engine and self._keeps_names
        meaning = own.meaning and self._exact(own.meaning)
        if not (own.columns or is_verbatim) or (own.meaning and not meaning):
            raise _CannotCarryError("its definition has no exact translation")
        return Wanted(own.label, replace(new, meaning=meaning, text=own.text * is_verbatim), is_verbatim)

    def _respelled(self, new: SchemaObject, meaning: Expression) -> SchemaObject | None:
        """The target's own reading of what it will be told is what it must show afterwards."""
        target, table = self._target, self._table
        if not (exact := self._exact(meaning)):
            return None
        if new.kind is ObjectKind.CHECK:
            read = target.check(table, new.name, target.spelled(exact, table.columns))
        else:
            column = require(table.columns, new.columns[0], "migrate")
            (read,) = target.default(column, target.spelled(exact, table.columns, column))
        return replace(new, text=read.text, meaning=read.meaning) if read.meaning else None

    def _exact(self, meaning: Expression) -> Expression | None:
        """Under the target's names, if the target's columns compare and add up as the source's do."""
        pairs = [(require(self._pair.source.table.columns, n, "migrate"), self._column(n)) for n in meaning.columns]
        if any(family(one) != family(other) for one, other in pairs):
            return None
        computes = any(part.operator in ("+", "-", "*") for part in meaning.walk())
        in_floats = (c.kind is Kind.FLOAT or (c.loose and c.kind is Kind.DECIMAL) for pair in pairs for c in pair)
        if computes and any(in_floats):
            return None
        return meaning.renamed({one.name: other.name for one, other in pairs})

    def _linked(self, new: SchemaObject) -> SchemaObject:
        assert new.link
        if not (parent := self._others.get(new.link.parent)):
            raise _CannotCarryError(f"{new.link.parent} was not migrated")
        own = (find(parent.source.table.columns, name) for name in new.link.columns)
        referenced = tuple(found.name for column in own if column and (found := parent.columns.get(column.name)))
        if len(referenced) < len(new.link.columns):
            raise _CannotCarryError(f"a column of {new.link.parent} is not copied")
        # Tables that point at each other can take a later run's rows only if the check can wait for all of them.
        deferrable = new.link.deferrable or (parent is not self._pair and self._leads_back(parent))
        link = replace(new.link, parent=parent.target.table.name, columns=referenced, deferrable=deferrable)
        return replace(new, link=link)

    def _leads_back(self, start: TablePair) -> bool:
        seen, waiting = set(), [start.source.table.name]
        while waiting:
            if (name := waiting.pop()) not in seen and name in self._others:
                seen.add(name)
                waiting += [one.link.parent for one in self._others[name].source.objects if one.link]
        return self._pair.source.table.name in seen

    def _key_types(self, wanted: list[Wanted]) -> list[Wanted]:
        types = {}
        for key in (one.object for one in wanted if not self._is_same_engine):
            for place, name in enumerate(key.columns):
                column = require(self._table.columns, name, "key")
                if key.kind is ObjectKind.AUTO_INCREMENT:
                    types[name] = self._target.numbered_type(column)
                elif key.kind is ObjectKind.UNIQUE or key.link:
                    parent = self._referenced(key.link, place) if key.link else None
                    types[name] = self._target.key_type(column, len(key.columns), parent) or types.get(name)
        return [Wanted(name, SchemaObject(ObjectKind.TYPE, (name,), text=new)) for name, new in types.items() if new]

    def _referenced(self, link: Link, place: int) -> Column:
        """In the type that it is to have."""
        parent = next(pair for pair in self._others.values() if pair.target.table.name == link.parent)
        column = require(parent.target.table.columns, link.columns[place], "key")
        numbered = (one.columns[0] for one in parent.source.objects if one.kind is ObjectKind.AUTO_INCREMENT)
        declared = self._target.numbered_type(column) if column in map(parent.columns.get, numbered) else None
        return self._target.session.column(column.name, declared) if declared else column

    def _lost_columns(self) -> list[Uncarried]:
        lost = []
        for own in self._pair.source.table.columns:
            if not (new := self._columns.get(own.name)):
                lost.append(Uncarried("column", own.name, "it is not copied"))
            elif (
                own.kind is new.kind is Kind.TEXT
                and new.size
                and not own.size
                and not own.declared.startswith(("enum", "set"))
            ):
                lost.append(Uncarried("length", own.name, f"the target takes only {new.size:,} characters"))
            elif own.kind is new.kind is Kind.TEXT and own.size and not new.size:
                lost.append(Uncarried("length", own.name, "the target takes text of any length"))
        return lost

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            raise _CannotCarryError(f"{name} is not copied")
        return self._columns[name]

    def _keeps_type(self, name: str) -> bool:
        own, new = find(self._pair.source.table.columns, name), self._columns.get(name)
        return bool(own and new and (own.engine, own.declared) == (new.engine, new.declared))

    def _comes_with_its_type(self, one: Uncarried) -> bool:
        return one.kind in ("set", "collation") and self._keeps_type(one.name)
