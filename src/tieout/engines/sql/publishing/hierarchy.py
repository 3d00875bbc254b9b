"""Conditions for a table that points at itself, such as employees and their managers."""

from collections.abc import Sequence

from tieout.engines.sql.session import Reference, Session
from tieout.engines.sql.staging_names import PREFIX

_OTHER = f"{PREFIX}other"


def has_parents(session: Session, references: Sequence[Reference], row: str) -> str:
    """True of a staged row that points at nothing, at itself, or at rows that are there already."""
    tests = []
    for reference in references:
        unset = " OR ".join(f"{row}.{session.quote(name)} IS NULL" for name in reference.columns)
        parent = f"SELECT 1 FROM {session.qualified(reference.table)} {_OTHER}"
        found = f"EXISTS ({parent} WHERE {_points(session, reference, row, _OTHER)})"
        tests.append(f"({unset} OR {_points(session, reference, row, row)} OR {found})")
    return " AND ".join(tests)


def has_no_children(session: Session, references: Sequence[Reference]) -> str:
    """True of a target row that no row points at. DISTINCT makes a copy, which MySQL may read as it deletes."""
    tests = []
    for reference in references:
        table = session.qualified(reference.table)
        links = f"(SELECT DISTINCT {', '.join(map(session.quote, reference.columns))} FROM {table}) {_OTHER}"
        tests.append(f"NOT EXISTS (SELECT 1 FROM {links} WHERE {_points(session, reference, _OTHER, table)})")
    return " AND ".join(tests)


def _points(session: Session, reference: Reference, child: str, parent: str) -> str:
    links = zip(map(session.quote, reference.columns), map(session.quote, reference.referenced), strict=True)
    return " AND ".join(f"{child}.{own} = {parent}.{other}" for own, other in links)
