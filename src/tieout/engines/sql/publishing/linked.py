"""Tables that foreign keys tie together."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from tieout.engines.protocols import ForeignKey
from tieout.engines.sql.session import Reference, Session, Table, TableName
from tieout.errors import ErrorKind, TieoutError


def groups(session: Session, names: Sequence[str]) -> list[list[int]]:
    """Places in `names`, for each set of two or more linked tables. Referenced tables come first."""
    tables = {place: table for place, name in enumerate(names) if (table := _described(session, TableName.parse(name)))}
    places = {table.name: place for place, table in tables.items()}
    parents: dict[int, set[int]] = {place: set() for place in tables}
    family = {place: {place} for place in tables}
    for parent, table in tables.items():
        for child in {places.get(reference.table, parent) for reference in session.references(table)} - {parent}:
            parents[child].add(parent)
            joined = family[child] | family[parent]
            family |= dict.fromkeys(joined, joined)
    order = _parents_first(parents)
    distinct = {min(members): members for members in family.values() if len(members) > 1}
    return [[place for place in order if place in members] for members in distinct.values()]


def foreign_keys(session: Session, child: Table) -> list[ForeignKey]:
    """A session lists the keys that point at a table, so each other table of the schema is asked."""
    names = (TableName(child.name.schema, name) for name in session.table_names(child.name.schema))
    return [
        ForeignKey(reference.columns, name.name, reference.referenced)
        for name in names
        if name != child.name
        for reference in session.references(Table(name, (), (), ""))
        if reference.table == child.name
    ]


def cycle(references: Mapping[TableName, Sequence[Reference]]) -> list[TableName]:
    """Tables that each point at the next, ending with the first again. `references` point at each table."""
    children = {name: {one.table for one in found} - {name} for name, found in references.items()}
    try:
        TopologicalSorter(children).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def _parents_first(parents: dict[int, set[int]]) -> list[int]:
    """A cycle is cut at one link, so that every table outside it still follows its parents."""
    while True:
        try:
            return list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            parent, child = error.args[1][:2]
            parents[child].remove(parent)


def _described(session: Session, name: TableName) -> Table | None:
    """A table that may not be read fails by itself, and still holds back those that are linked to it."""
    try:
        return session.describe(name)
    except TieoutError as error:
        if error.kind not in (ErrorKind.PERMISSION, ErrorKind.SETUP):
            raise
        return Table(session.locate(name), (), (), "")
