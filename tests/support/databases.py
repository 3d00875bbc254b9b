"""Empty databases, set up and read through their own drivers and never through Tieout."""

import os
import secrets
import sqlite3
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote, urlsplit

import duckdb

ENGINES = ["postgres", "mysql", "sqlite", "duckdb"]
# A SQL Server that may be filled with throwaway databases, as mssql://sa:password@host:port.
MSSQL_URL = os.environ.get("TIEOUT_TEST_MSSQL_URL", "")


@dataclass(frozen=True)
class Database:
    engine: str
    url: str
    connect: Callable

    def sql(self, script):
        with closing(self.connect()) as connection:
            if self.engine == "sqlite":
                connection.executescript(script)
            else:
                cursor = connection.cursor()
                cursor.execute(script)
                while self.engine in ("mysql", "mssql") and cursor.nextset():
                    pass
        return self

    def rows(self, query):
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return [tuple(row) for row in cursor.fetchall()]

    def tables(self, undo=False):
        here = {"mysql": "database()", "mssql": "schema_name()"}.get(self.engine, "current_schema()")
        listing = f"select table_name from information_schema.tables where table_schema = {here}"
        query = "select name from sqlite_master where type = 'table'" if self.engine == "sqlite" else listing
        return sorted(name for (name,) in self.rows(query) if name.startswith("_tieout_undo_") == undo)

    def staging_tables(self):
        return [name for name in self.tables() if name.startswith("_tieout_") and name != "_tieout_control"]


@contextmanager
def embedded(engine, folder):
    path = folder / f"db_{secrets.token_hex(4)}.{engine}"
    database = Database(
        engine, f"{engine}:///{path}", lambda: (sqlite3 if engine == "sqlite" else duckdb).connect(path)
    )
    database.connect().close()
    yield database


@contextmanager
def on_server(engine, server):
    name, is_postgres = f"test_{secrets.token_hex(4)}", engine == "postgres"
    admin = Database(engine, "", server.connect)
    admin.sql(f"create database {name}" + ("" if is_postgres else " character set utf8mb4"))
    login = "postgresql://postgres" if is_postgres else "mysql://root"
    try:
        yield Database(engine, f"{login}@127.0.0.1:{server.port}/{name}", lambda: server.connect(name))
    finally:
        admin.sql(f"drop database {name}" + (" with (force)" if is_postgres else ""))


@contextmanager
def on_sql_server():
    import mssql_python

    mssql_python.pooling(enabled=False)
    url, name = urlsplit(MSSQL_URL), f"test_{secrets.token_hex(4)}"
    login = {"uid": unquote(url.username), "pwd": unquote(url.password), "trustservercertificate": "yes"}
    connect = partial(mssql_python.connect, autocommit=True, server=f"{url.hostname},{url.port or 1433}", **login)
    admin = Database("mssql", "", connect)
    admin.sql(f"create database {name}").sql(f"alter database {name} set allow_snapshot_isolation on")
    try:
        own = url._replace(path=f"/{name}", query="TrustServerCertificate=yes").geturl()
        yield Database("mssql", own, partial(connect, database=name))
    finally:
        admin.sql(f"alter database {name} set single_user with rollback immediate").sql(f"drop database {name}")
