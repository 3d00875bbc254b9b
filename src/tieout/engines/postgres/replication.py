"""Publications that take in every new table. A write to one stops each subscriber that lacks that table."""

from tieout.engines.sql.session import Session, TableName
from tieout.errors import ConfigError

_OF_ALL = "SELECT pubname FROM pg_publication WHERE puballtables"
_OF_A_SCHEMA = """ UNION SELECT pubname FROM pg_publication p JOIN pg_publication_namespace ON pnpubid = p.oid
JOIN pg_namespace n ON n.oid = pnnspid WHERE nspname = {}"""
_SUBSCRIBED = "SELECT 1 FROM pg_replication_slots WHERE plugin = 'pgoutput' AND database = current_database()"


def publication_of(session: Session, schema: str | None) -> str | None:
    ((has_schemas,),) = session.execute("SELECT to_regclass('pg_publication_namespace') IS NOT NULL")  # from 15 on
    found = session.execute(_OF_ALL + (_OF_A_SCHEMA.format(session.literal(schema or "")) if has_schemas else ""))
    return str(found[0][0]) if found else None


def refuse_new_table(session: Session, name: TableName) -> None:
    if (publication := publication_of(session, name.schema)) and session.execute(_SUBSCRIBED):
        raise ConfigError(
            f"{session.address.label}: the publication '{publication}' would take in the new table {name}, and its "
            "rows would stop every subscriber that lacks it. Create it on the subscribers and here, and run again."
        )
