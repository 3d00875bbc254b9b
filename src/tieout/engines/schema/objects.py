"""The objects of a table's schema, described the same way for every engine."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from tieout.engines.schema.expressions import Expression
from tieout.engines.sql.session import Table, TableName


class ObjectKind(StrEnum):
    PRIMARY_KEY = "primary key"
    TYPE = "type"  # that a key needs its column to have
    COLLATION = "collation"
    NOT_NULL = "not null"
    DEFAULT = "default"
    ON_UPDATE = "on update"
    AUTO_INCREMENT = "auto-increment"
    COMMENT = "comment"
    CHECK = "check"
    UNIQUE = "unique"
    INDEX = "index"
    FOREIGN_KEY = "foreign key"


INDEXES = (ObjectKind.UNIQUE, ObjectKind.INDEX)
NAMED = (*INDEXES, ObjectKind.CHECK, ObjectKind.FOREIGN_KEY)


@dataclass(frozen=True)
class Link:
    """Where a foreign key points."""

    parent: TableName
    columns: tuple[str, ...]
    on_delete: str = "NO ACTION"
    on_update: str = "NO ACTION"
    deferrable: bool = False
    deferred: bool = False


@dataclass(frozen=True)
class SchemaObject:
    kind: ObjectKind
    columns: tuple[str, ...] = ()  # none for a check, a table's comment, or an index that only its engine has
    name: str = ""
    text: str = ""  # an expression, a comment, a collation, a type, or an index's definition
    meaning: Expression | None = None  # of a default, a check or an index's condition, if it is understood
    descending: frozenset[str] = frozenset()
    link: Link | None = None
    counter: int = 0  # the number that an auto-increment would give next
    next_value: int = 0  # and the one that it should, past every row
    unvalidated: bool = False  # older rows may break it
    limit: str = ""  # why no other engine can have it
    is_implied: bool = False  # by a column's type, or by another object

    @property
    def label(self) -> str:
        return (
            (self.name if self.kind in NAMED else "")
            or ", ".join(self.columns)
            or self.text[:60] * (self.kind in NAMED)
        )

    @property
    def signature(self) -> tuple[object, ...]:
        """The same for two objects that do the same, whatever their names."""
        if link := self.link:
            actions = (action.replace("RESTRICT", "NO ACTION") for action in (link.on_delete, link.on_update))
            return self.kind, self.columns, link.parent, link.columns, *actions, link.deferred, self.unvalidated
        if self.kind in INDEXES and self.columns:
            return self.kind, self.columns, self.descending, self.meaning
        # A server that is given back its own text may bracket and cast it anew.
        text = re.sub(r"::[a-z ]+(\[\])?|[()\s]", "", self.text) if self.kind in NAMED else self.text
        return self.kind, self.columns, self.meaning or text, self.unvalidated


class Uncarried(NamedTuple):
    """An object that no migration carries."""

    kind: str
    name: str
    reason: str = ""


@dataclass(frozen=True)
class TableSchema:
    table: Table
    objects: tuple[SchemaObject, ...] = ()
    uncarried: tuple[Uncarried, ...] = ()
    definition: str = ""  # its CREATE TABLE, for engines that alter a table by restating it
