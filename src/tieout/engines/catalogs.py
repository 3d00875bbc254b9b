"""The engines whose schemas can be migrated."""

from contextlib import closing, suppress

from tieout.config.address import Address
from tieout.engines import connect
from tieout.engines.mysql.catalog import MySqlCatalog
from tieout.engines.postgres.catalog import PostgresCatalog
from tieout.engines.protocols import Engine
from tieout.engines.schema.catalog import Catalog
from tieout.engines.sql.engine import SqlEngine
from tieout.engines.sqlite.catalog import SqliteCatalog
from tieout.errors import ConfigError, TieoutError

_CATALOGS: dict[str, type[Catalog]] = {"postgres": PostgresCatalog, "mysql": MySqlCatalog, "sqlite": SqliteCatalog}


def require_catalog(address: Address) -> None:
    if address.engine not in _CATALOGS:
        raise ConfigError(
            f"{address.label}: a migration is between PostgreSQL, MySQL, MariaDB and SQLite. "
            "To move the rows alone, use `tieout copy`."
        )


def catalog_of(engine: Engine) -> Catalog:
    assert isinstance(engine, SqlEngine)
    return _CATALOGS[engine.session.engine](engine.in_snapshot())


def server_version(address: Address) -> str | None:
    if address.engine not in _CATALOGS:
        return None
    with suppress(TieoutError), closing(connect(address)) as engine:  # the records say why it cannot be reached
        return catalog_of(engine).version
    return None
