"""A connection to MySQL or MariaDB."""

import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import pyarrow as pa
from asyncmy.errors import MySQLError

from tieout.config.address import Address
from tieout.config.pipeline import Guard
from tieout.engines.batches import fetched
from tieout.engines.mysql import rows, types
from tieout.engines.mysql.digests import MySqlDigests
from tieout.engines.mysql.wire import Wire
from tieout.engines.schema.ddl_text import DdlText
from tieout.engines.sql.digest_dialect import RANGE_BYTES
from tieout.engines.sql.session import STAGED, Answer, Reference, RowId, Session, Table, TableName, lock_seconds
from tieout.error_codes import mysql_kind
from tieout.errors import ConfigError, ErrorKind, RejectedError, TieoutError, TransientError, error_of_kind
from tieout.model.selection import Figure, Unseen
from tieout.types.column import Column, Kind, Shape

OLDEST = {"MySQL": (5, 7), "MariaDB": (10, 3)}
_ROW = "_tieout_row"  # an invisible key, which is no part of the table for anyone who reads it
_KEY_RULES = """SHOW VARIABLES WHERE variable_name
IN ('sql_require_primary_key', 'sql_generate_invisible_primary_key', 'innodb_force_primary_key')"""
_NOT_CODE = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|/\*.*?\*/|(?:--\s|#)[^\n]*""", re.DOTALL)
_SYNONYMS = {"integer": "int", "boolean": "tinyint(1)", "bool": "tinyint(1)", "real": "double"}

_TABLE = """SELECT t.table_schema, t.table_name, t.table_rows, coalesce(e.transactions, 'NO'),
  concat_ws('/', @@hostname, @@port, @@datadir, t.table_schema, t.table_name)
FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE {}"""
_COLUMNS = """SELECT column_name, column_type, collation_name, is_nullable, coalesce(column_default, 'NULL'), extra,
  generation_expression
FROM information_schema.columns WHERE {} ORDER BY ordinal_position"""
_KEY = "SELECT column_name FROM information_schema.statistics WHERE {} AND index_name = 'PRIMARY' ORDER BY seq_in_index"
_REFERENCES = """SELECT k.table_schema, k.table_name, k.constraint_name, r.delete_rule, r.update_rule,
  column_name, referenced_column_name
FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
  ON k.constraint_schema = r.constraint_schema AND k.constraint_name = r.constraint_name AND k.table_name = r.table_name
WHERE k.referenced_table_schema = {} AND k.referenced_table_name = {} ORDER BY 1, 2, 3, k.ordinal_position"""


class MySqlSession(Session):
    engine = types.ENGINE
    begin_reading = ("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",)
    table_options = " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
    ddl_commits = True
    indexes_staging = True
    checks_each_row = True

    def __init__(self, address: Address, write: bool) -> None:
        super().__init__(address)
        with self.errors():
            self._wire = Wire(address)
        server = self._wire.connection.get_server_info().removeprefix("5.5.5-")  # MariaDB's greeting to old clients
        self._is_mariadb = "mariadb" in server.lower()
        self._version = tuple(map(int, re.findall(r"\d+", server)[:2]))
        if self._version >= (8,):  # MySQL 5.7 refuses the digests' SQL, so its rows are streamed
            self.digest_dialect = MySqlDigests()
        settings = [
            "time_zone = '+00:00'",
            "sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'",
            "sql_select_limit = 18446744073709551615, sql_safe_updates = 0, sql_auto_is_null = 0",
            f"group_concat_max_len = {RANGE_BYTES}",
            "net_write_timeout = 86400, wait_timeout = 86400",  # a snapshot waits while the other side works
            f"lock_wait_timeout = {lock_seconds()}, innodb_lock_wait_timeout = {lock_seconds()}",
            *(["join_cache_level = 4, join_buffer_size = 33554432"] if self._is_mariadb else []),  # hash joins
        ]
        ((packet_bytes, self._database),) = self.execute(
            f"SET SESSION {', '.join(settings)}",
            f"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ {'WRITE' if write else 'ONLY'}",
            "SELECT @@max_allowed_packet, database()",
        )
        self._packet_bytes = int(packet_bytes)
        # Older servers refuse this to most users, and then make a TIMESTAMP column NOT NULL unless told otherwise.
        self._has_plain_timestamps = False
        if write:
            with suppress(TieoutError):
                self.execute("SET SESSION explicit_defaults_for_timestamp = 1")
                self._has_plain_timestamps = True

    @cached_property
    def _key_rules(self) -> list[str]:
        """The settings by which this server refuses a table with no primary key, or gives it one."""
        return [name for name, value in self.execute(_KEY_RULES) if value == "ON"]

    def remarks(self) -> list[str]:
        name = "MariaDB" if self._is_mariadb else "MySQL"
        if self._version < OLDEST[name]:
            found, needed = (".".join(map(str, version)) for version in (self._version, OLDEST[name]))
            raise ConfigError(f"{self.address.label}: this is {name} {found}. Tieout needs {needed} or later.")
        return [f"{rule} is on, so a new table with no key gets an invisible one" for rule in self._key_rules]

    def in_place_of_a_key(self) -> list[str]:
        return [f"{_ROW} bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"] if self._key_rules else []

    def add_key(self, staged: TableName, target: TableName, key: Sequence[str]) -> str:
        adding = f"ADD PRIMARY KEY ({', '.join(map(self.quote, key))})"
        stand_in = f"DROP PRIMARY KEY, DROP COLUMN {_ROW}, " if self._key_rules else ""
        return f"ALTER TABLE {self.qualified(staged)} {stand_in}{adding}"

    def column_definition(self, column: Column) -> str:
        is_implicit = column.declared.startswith("timestamp") and not self._has_plain_timestamps
        return super().column_definition(column) + " NULL" * is_implicit

    def subquery(self, query: str) -> str:
        """MariaDB drops the ORDER BY of a subquery that has no LIMIT."""
        outer = _NOT_CODE.sub(" ", query)
        while (flatter := re.sub(r"\([^()]*\)", " ", outer)) != outer:
            outer = flatter
        is_unlimited = re.search(r"\border\s+by\b(?!.*\b(limit|fetch|offset|for|lock)\b)", outer, re.I | re.S)
        return f"{query}\nLIMIT {2**64 - 1}" if is_unlimited and self._is_mariadb else query

    def close(self) -> None:
        self._wire.close()

    def abort(self) -> None:
        with suppress(AttributeError):  # still connecting, which has its own limit
            self._wire.socket.cut()

    def explain(self, error: Exception) -> TieoutError | None:
        if isinstance(error, TimeoutError):
            return TransientError("the server did not answer in time", ErrorKind.TIMEOUT)
        if isinstance(error, OSError):
            return error_of_kind(
                ErrorKind.NETWORK if isinstance(error, ConnectionError) else ErrorKind.SETUP, str(error)
            )
        if not isinstance(error, MySQLError):
            return None
        kind = ErrorKind.SETUP if isinstance(error.__cause__, ssl.SSLError) else mysql_kind(error)
        return error_of_kind(
            kind, str(error.args[-1]), otherwise=RejectedError if kind is ErrorKind.DATA else TieoutError
        )

    def run(self, sql: str) -> Answer:
        cursor = self._wire.query(sql.encode())
        names, found = Answer.of(cursor.description, lambda: self._wire.wait(cursor.fetchall()))
        return Answer(
            names, [[cell if cell is None else cell.decode(errors="replace") for cell in row] for row in found]
        )

    def stream(self, sql: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        cursor = self._wire.query(sql.encode())
        return fetched(partial(self._wire.fetch, cursor), partial(rows.to_batch, columns))

    def insert(self, table: TableName, columns: Sequence[Column], batch: pa.RecordBatch) -> None:
        for statement in rows.inserts(self.qualified(table), columns, batch, self._packet_bytes):
            self._wire.query(statement)

    def table_names(self, schema: str | None, views: bool = False) -> list[str]:
        listed = self.execute(f"SHOW FULL TABLES FROM {self.quote(self._schema(schema))}")
        return [name for name, kind in listed if views or kind != "VIEW"]

    def describe(self, name: TableName) -> Table | None:
        where = f"table_schema = {self.literal(self._schema(name.schema))} AND table_name = {self.literal(name.name)}"
        for schema, table, estimate, has_transactions, identity in self.execute(_TABLE.format(where)):
            json_columns = self._json_columns(where) if self._is_mariadb else set()
            described = self.execute(_COLUMNS.format(where))
            columns = tuple(
                replace(
                    types.from_catalog(column, "json" if column in json_columns else declared, collation, formula),
                    collation=None if column in json_columns else collation,
                    nullable=nullable == "YES",
                    automatic=default != "NULL" or "auto_increment" in extra,
                    generated=" GENERATED" in extra,
                )
                for column, declared, collation, nullable, default, extra, formula in described
                if column != _ROW
            )
            # A system-versioned table's key ends in its period, which is the same for all current rows.
            periods = {column.name for column in columns if column.shape is Shape.PERIOD}
            key = tuple(column for (column,) in self.execute(_KEY.format(where)) if column not in {*periods, _ROW})
            unwritable = (
                None if has_transactions == "YES" else "it is a view, or its engine cannot roll back. Use InnoDB"
            )
            found = Table(TableName(schema, table), columns, key, identity, int(estimate or 0) or None, unwritable)
            return self._as_granted(found)
        return None

    def unseen(
        self, relation: str, where: str | None, columns: Sequence[str], allowed: Sequence[Guard]
    ) -> list[Unseen]:
        is_partial = not columns and self._hides_columns(relation)
        return [Unseen("hidden_columns", "the columns that are not granted", "Grant SELECT on the table")] * is_partial

    def _as_granted(self, table: Table) -> Table:
        """The catalog also lists columns that the login may write and not read."""
        if not self._hides_columns(name := self.qualified(table.name)):
            return table
        columns = tuple(one for one in table.columns if self.accepts(f"SELECT {self.quote(one.name)} FROM {name}"))
        key = table.key if set(table.key) <= {column.name for column in columns} else ()
        # With no key, rows that look alike are removed together and put back, which would lose what is hidden.
        unwritable = None if key else "this login cannot read all its columns, and it has no key that it can read"
        return replace(table, columns=columns, key=key, unwritable=table.unwritable or unwritable, hides_columns=True)

    def _hides_columns(self, relation: str) -> bool:
        """The catalog leaves out a column that the login has no grant on, but `*` is refused for it."""
        return not self.accepts(f"SELECT * FROM {relation}") and self.accepts(f"SELECT 1 FROM {relation}")

    def _json_columns(self, where: str) -> set[str]:
        """MariaDB's JSON is LONGTEXT with a check."""
        where = where.replace("table_schema", "constraint_schema", 1)
        checks = self.execute(
            f"SELECT constraint_name, check_clause FROM information_schema.check_constraints WHERE {where}"
        )
        return {clause[12:-2].replace("``", "`") for _, clause in checks if clause.startswith("json_valid(`")}

    def locate(self, name: TableName) -> TableName:
        return TableName(self._schema(name.schema), name.name)

    def _schema(self, given: str | None) -> str:
        if not (schema := given or self._database):
            raise ConfigError(f"{self.address.label}: name a database, in the connection or as database.table.")
        return str(schema)

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        with self.errors():
            cursor = self._wire.query(f"{sql} LIMIT 0".encode())
            fields = cursor._result.fields
            self._wire.wait(cursor.fetchall())
        return tuple(types.column(field.name, types.field_type(field)) for field in fields)

    def tables_behind(self, sql: str) -> list[TableName]:
        """A plan leaves a note that holds the query with its views expanded, and every table named in full."""
        with suppress(TieoutError):  # it needs the right to see the views
            how = "EXTENDED" if self._is_mariadb else "FORMAT=TRADITIONAL"
            notes = " ".join(text for _, _, text in self.execute(f"EXPLAIN {how} {sql}", "SHOW WARNINGS"))
            pairs = dict.fromkeys(re.findall(r"`((?:[^`]|``)+)`\.`((?:[^`]|``)+)`", notes))
            return [TableName(*(part.replace("``", "`") for part in pair)) for pair in pairs]
        return []

    def references(self, table: Table) -> list[Reference]:
        found = self.execute(_REFERENCES.format(*(self.literal(part or "") for part in table.name)))
        return Reference.from_links(found)

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        return types.plan(columns, key, self._exact_collation, self._is_mariadb)

    @property
    def _exact_collation(self) -> str:
        if self._is_mariadb:
            return "utf8mb4_nopad_bin"
        # MySQL 5.7 has no collation in which trailing blanks count.
        return "utf8mb4_0900_bin" if self._version >= (8,) else "utf8mb4_bin"

    def column(self, name: str, declared: str) -> Column:
        return types.column(name, _SYNONYMS.get(declared.lower(), declared.lower().replace("numeric", "decimal")))

    def as_text(self, column: Column, expression: str) -> str:
        if column.kind is Kind.FLOAT and column.declared != "double":
            return f"{expression} * 1e0"  # the protocol prints a FLOAT with six digits
        if column.kind is not Kind.TEXT and (
            column.declared.startswith(("bit", "year")) or "zerofill" in column.declared
        ):
            return f"{expression} + 0"
        return expression

    def compared_exactly(self, column: Column, expression: str) -> str:
        if column.kind is not Kind.TEXT or column.collation in (None, exact := self._exact_collation):
            return expression
        return f"CONVERT({expression} USING utf8mb4) COLLATE {exact}"

    def can_profile(self, figure: Figure, column: Column) -> bool:
        overflows = figure.function == "sum" and column.kind is Kind.DECIMAL and (column.size or 0) > 50
        return super().can_profile(figure, column) and not overflows

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        return super().literal(text.replace("\\", "\\\\"))

    def value(self, column: Column, text: str) -> str:
        return f"x{self.literal(text)}" if column.kind is Kind.BINARY else super().value(column, text)

    def retype(self, table: TableName, column: Column) -> str:
        """MODIFY drops whatever it does not restate."""
        shown = self.execute("SET sql_quote_show_create = 1", f"SHOW CREATE TABLE {self.qualified(table)}")[0][1]
        stated = next(
            one for one in DdlText(shown, backslashes=True).items() if one.has("^`") and one.name == column.name
        )
        return f"ALTER TABLE {self.qualified(table)} MODIFY {stated.replaced(types.STATED_TYPE, column.declared).sql}"

    def update_from(self, target: str, staged: str, names: Sequence[str], match: str) -> str:
        changes = ", ".join(f"{target}.{name} = {STAGED}.{name}" for name in names)
        return f"UPDATE {target} JOIN {staged} {STAGED} ON {match} SET {changes}"

    def keyless_id(self, table: Table) -> RowId:
        """InnoDB hides its own row id, so a hash of all the row's values stands in."""
        cells = (self.as_text(c, f"{self.qualified(table.name)}.{self.quote(c.name)}") for c in table.columns)
        hashed = ", ".join(f"coalesce(sha2(CAST({cell} AS BINARY), 256), '-')" for cell in cells)
        expression = f"unhex(sha2(concat({hashed}), 256))"
        return RowId((types.column("hash", "varbinary(32)"),), (expression,), is_unique=False)

    def sparing_children(self, delete: str) -> list[str]:
        return ["SET foreign_key_checks = 0", delete, "SET foreign_key_checks = 1"]

    def delete_where(self, target: str, condition: str) -> str:
        # Only this form turns a subquery into a join.
        return f"DELETE {target} FROM {target} WHERE {condition}"

    def rename(self, staged: TableName, target: TableName) -> list[str]:
        return [f"RENAME TABLE {self.qualified(staged)} TO {self.qualified(target)}"]

    def sqlalchemy_url(self) -> str:
        from sqlalchemy.engine import URL

        to = self.address
        is_old = self._is_mariadb or self._version < (8,)
        settings = f"SET time_zone = '+00:00', {'tx' if is_old else 'transaction'}_read_only = 1"
        query = {"charset": "utf8mb4", "init_command": settings, "read_timeout": str(self.watch.seconds)}
        query |= self._wire.pymysql_options()
        url = URL.create(
            to.sqlalchemy_driver, to.user or None, to.sqlalchemy_password, to.host or None, to.port, to.database, query
        )
        return url.render_as_string(hide_password=False)
