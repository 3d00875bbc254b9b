"""Keeping serial and identity columns ahead of the rows that were written with their own numbers."""

from tieout.engines.sql.session import Session, Table
from tieout.types.column import Kind

# Sequences that a column owns, and those that its default draws on.
_SEQUENCES = """SELECT attname, seqrelid, seqstart, seqmax FROM pg_attribute, pg_sequence
WHERE attrelid = to_regclass({}) AND seqincrement > 0 AND seqrelid IN (
  SELECT objid FROM pg_depend
  WHERE classid = 'pg_class'::regclass AND deptype = 'i' AND (refobjid, refobjsubid) = (attrelid, attnum)
  UNION SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
  WHERE classid = 'pg_attrdef'::regclass AND (adrelid, adnum) = (attrelid, attnum))
AND has_sequence_privilege(seqrelid, 'UPDATE') AND has_sequence_privilege(seqrelid, 'SELECT, USAGE')"""
_ADVANCE = """SELECT setval({sequence}, highest) FROM (SELECT max({column}) FROM {table}) found(highest)
WHERE highest <= {last} AND coalesce(highest > pg_sequence_last_value({sequence}), highest >= {first})"""


def advance(session: Session, table: Table) -> None:
    """Move sequences forward, never back: a number that was given out may be in use elsewhere."""
    name = session.qualified(table.name)
    numbered = {column.name for column in table.columns if column.automatic and column.kind is Kind.INTEGER}
    for column, sequence, first, last in session.execute(_SEQUENCES.format(session.literal(name))) if numbered else ():
        if column in numbered:
            quoted = session.quote(column)
            session.execute(_ADVANCE.format(sequence=sequence, column=quoted, table=name, first=first, last=last))
