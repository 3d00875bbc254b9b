"""Which rows a table shows: row-level security hides some, and inheritance adds those of child tables."""

from collections.abc import Iterable

from tieout.engines.sql.session import Session, Table, TableName
from tieout.model.selection import Unseen

ROW_SECURITY = Unseen("row_security", "the rows that row-level security hides", "Use a role with BYPASSRLS")
# Each table below this one, with each table on its way there. Partitions are not listed apart, and do not count.
_CHILDREN = """WITH RECURSIVE below(oid, through) AS (
  SELECT to_regclass({})::oid, ARRAY[]::oid[]
  UNION SELECT inhrelid, through || inhrelid FROM pg_inherits JOIN below ON inhparent = below.oid)
SELECT format('%I.%I', nspname, relname), c.oid, through FROM below JOIN pg_class c ON c.oid = below.oid
JOIN pg_namespace n ON n.oid = relnamespace WHERE NOT relispartition AND through <> '{{}}' ORDER BY 1"""


def without_children(session: Session, table: Table, others: Iterable[TableName]) -> str | None:
    """A child among `others` takes its own children along."""
    if not (children := session.execute(_CHILDREN.format(session.literal(session.qualified(table.name))))):
        return None
    exact = [session.qualified(name) for name in others]
    found = (
        f"coalesce(to_regclass({session.literal(one)}), to_regclass({session.literal(one.lower())}))" for one in exact
    )
    ((taken,),) = session.execute(f"SELECT ARRAY[{', '.join(found)}]::oid[]")
    apart = dict.fromkeys(
        f"{session.literal(name)}::regclass" for name, _, through in children if set(through) & set(taken)
    )
    return f"tableoid NOT IN ({', '.join(apart)})" if apart else None
