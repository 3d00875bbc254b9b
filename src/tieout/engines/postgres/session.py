"""A connection to PostgreSQL."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import psycopg
import pyarrow as pa

from tieout.config.address import Address
from tieout.config.pipeline import Guard
from tieout.engines.postgres import replication, sequences, types, visibility
from tieout.engines.postgres.copy import copy_in, copy_out, grow_buffer
from tieout.engines.postgres.digests import PostgresDigests
from tieout.engines.sql.session import (
    CONNECT_SECONDS,
    Answer,
    Reference,
    RowId,
    Session,
    Table,
    TableName,
    lock_seconds,
)
from tieout.engines.sql.timeouts import SocketHandle
from tieout.error_codes import postgres_kind
from tieout.errors import ConfigError, ErrorKind, RejectedError, TieoutError, TransientError, error_of_kind
from tieout.model.selection import Figure, Unseen
from tieout.types.column import Column, Kind, Pair

OLDEST = 13
_STATUS = psycopg.pq.TransactionStatus
NAME_BYTES = 63  # a longer name is cut without an error
# Airflow's hook gives libpq every extra but these.
_TO_LIBPQ = r"(?!cursor$|sqlalchemy_|redshift|cluster-identifier$|workgroup-name$|azure_conn_id$).*"
_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "idle_in_transaction_session_timeout": "0",  # a snapshot waits while the other side works
    "tcp_keepalives_idle": "60",  # so that the server frees the locks of a worker that has vanished
    "tcp_keepalives_interval": "10",
    "jit": "off",  # compiling a profile of many columns takes longer than running it
}

_IDENTITY = "concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), current_database(), c.oid)"
_LOCKED = """WITH held AS (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation')
SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND nspname <> 'pg_catalog'
  AND c.oid IN (SELECT relation FROM held UNION SELECT pg_partition_ancestors(relation)::oid FROM held)"""
_TABLE = f"""SELECT c.oid, n.nspname, c.relname, c.relkind, c.reltuples::bigint, {_IDENTITY},
  ARRAY(SELECT attname FROM pg_index, unnest(indkey[:indnkeyatts - 1]) WITH ORDINALITY k(number, place), pg_attribute
        WHERE indrelid = c.oid AND indisprimary AND attrelid = c.oid AND attnum = k.number ORDER BY place)::text[]
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass({{}})"""
# A table that inherits may drop a NOT NULL, and its rows are read with the parent's.
_COLUMNS = """WITH RECURSIVE family(oid) AS (
  SELECT {0}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
SELECT attname, attname IN (SELECT attname FROM pg_attribute JOIN family ON attrelid = oid WHERE NOT attnotnull),
  atthasdef OR attidentity <> '', attgenerated <> '',
  attidentity = 'a',  CASE WHEN attcollation <> typcollation THEN attcollation::regcollation::text END
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = {0} AND attnum > 0 AND NOT attisdropped"""
_REFERENCES = """SELECT nspname, relname, conname, CASE WHEN confdeltype IN ('c', 'n', 'd') THEN 'CASCADE' ELSE '' END,
  CASE WHEN confupdtype IN ('c', 'n', 'd') THEN 'CASCADE' ELSE '' END, own.attname, other.attname
FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = c.relnamespace,
  unnest(conkey, confkey) link(own, other), pg_attribute own, pg_attribute other
WHERE contype = 'f' AND confrelid = to_regclass({}) AND (own.attrelid, own.attnum) = (conrelid, link.own)
  AND (other.attrelid, other.attnum) = (confrelid, link.other) ORDER BY 1, 2, 3"""
_REWRITTEN = """WITH RECURSIVE own(relid, name) AS (
  SELECT to_regclass(name)::oid, name FROM unnest(ARRAY[{}]) name
  UNION SELECT inhrelid, name FROM pg_inherits JOIN own ON inhparent = own.relid)
SELECT coalesce(name, relid::regclass::text), sum(n_tup_upd + n_tup_del)::bigint
FROM pg_stat_xact_user_tables LEFT JOIN own USING (relid)
WHERE n_tup_upd + n_tup_del > 0 AND NOT starts_with(relname, '_tieout_') GROUP BY 1"""
# For a table's owner: the roles that may create tables in its schema, and cannot write to this one yet.
_FELLOWS = """SELECT DISTINCT grantee::regrole::text
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, aclexplode(coalesce(nspacl, acldefault('n', nspowner)))
WHERE c.oid = to_regclass({}) AND pg_has_role(relowner, 'USAGE') AND privilege_type = 'CREATE'
  AND CASE WHEN grantee = 0 THEN false ELSE NOT has_table_privilege(grantee, c.oid, 'UPDATE') END"""
_GRANTEES = """SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass({}) AND grantee <> relowner"""
_SEAL = """SELECT count(*), count(*) FILTER (WHERE NOT t.xmin = (SELECT xmin FROM pg_class WHERE oid = {oid})),
  (SELECT string_agg(xmin::text, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = {oid})
FROM {table} t"""


class PostgresSession(Session):
    engine = types.ENGINE
    begin_reading = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",)
    begin_writing = ("BEGIN ISOLATION LEVEL READ COMMITTED",)
    create_staging = "CREATE UNLOGGED TABLE"
    insert_options = " OVERRIDING SYSTEM VALUE"
    sizes_decimals = False
    defer_foreign_keys = ("SET CONSTRAINTS ALL DEFERRED",)

    def __init__(self, address: Address, write: bool = False) -> None:
        super().__init__(address)
        self._write, self._has_large_buffer = write, False
        self._socket: SocketHandle | None = None
        given = address.known_options({one.keyword.decode() for one in psycopg.pq.Conninfo.get_defaults()}, _TO_LIBPQ)
        login = {"host": address.host, "port": address.port, "user": address.user, "password": address.password}
        self._options: dict[str, Any] = {
            "connect_timeout": CONNECT_SECONDS,
            "application_name": "tieout",
            "keepalives_idle": 60,
            "keepalives_interval": 10,
            **{name: value for name, value in (login | {"dbname": address.database}).items() if value},
            **given,
            "client_encoding": "UTF8",
        }
        with self.errors():
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        self._socket = SocketHandle(self._connection.fileno())
        server = self._connection.info
        if server.server_version >= 110000 and server.parameter_status("server_encoding") == "UTF8":
            self.digest_dialect = PostgresDigests(server.server_version)
        settings = _SETTINGS | {"lock_timeout": f"{lock_seconds()}s"}
        self._each_transaction = ""
        # A pooler makes up the process id that it gives at login.
        self.is_pooled = self.execute("SELECT pg_backend_pid()")[0][0] != self._connection.info.backend_pid
        if self.is_pooled:  # each transaction may get another connection, which others get afterwards
            self._each_transaction = "".join(f"; SET LOCAL {name} = '{to}'" for name, to in settings.items())
            return
        self.execute("SELECT " + ", ".join(f"set_config('{name}', '{to}', false)" for name, to in settings.items()))
        with suppress(TieoutError):  # ends the statement of a client that is gone; not before 14, nor on Windows
            self.execute("SET client_connection_check_interval = '1s'")

    @contextmanager
    def _with_settings(self) -> Iterator[None]:
        """Behind a pooler, a statement outside any transaction gets one of its own, which carries the settings."""
        if not self._each_transaction or self._status != _STATUS.IDLE:
            yield
            return
        self._connection.execute(f"BEGIN{self._each_transaction}".encode())
        try:
            yield
        except BaseException:
            if self._status in (_STATUS.INTRANS, _STATUS.INERROR):
                self._connection.execute("ROLLBACK")
            raise
        self._connection.execute("COMMIT")

    @property
    def _status(self) -> int:
        return self._connection.info.transaction_status

    def close(self) -> None:
        self._connection.close()
        if self._socket:
            self._socket.close()

    def abort(self) -> None:
        if self._socket:
            self._socket.cut()

    def explain(self, error: Exception) -> TieoutError | None:
        if not isinstance(error, psycopg.Error):
            return None
        diag = error.diag
        message = (diag.message_primary or str(error).partition("\n")[0]).removeprefix("connection failed: ")
        kind = postgres_kind(error) if diag.sqlstate or isinstance(error, psycopg.OperationalError) else ErrorKind.OTHER
        if kind is ErrorKind.DATA:
            return RejectedError(f"{message}. {diag.message_detail or ''}")
        explained = error_of_kind(kind, message)
        # A function can raise any state with any text, or build SQL from a value. A lock wait has a context too.
        if diag.source_function == "exec_stmt_raise" or (diag.context and not isinstance(explained, TransientError)):
            explained.kind = ErrorKind.DATA
        return explained

    def run(self, sql: str) -> Answer:
        if sql in (*self.begin_reading, *self.begin_writing):
            self._connection.execute(f"{sql}{self._each_transaction}".encode())
            return Answer([], [])
        with self._with_settings():
            # The binary protocol takes one statement, so a reader cannot commit and go on to write.
            cursor = self._connection.execute(sql.encode(), binary=not self._write and ";" in sql)
            return Answer.of(cursor.description, cursor.fetchall)

    def start(self, sql: str) -> None:
        """Send a statement, and do not wait for it."""
        self._connection.pgconn.send_query(sql.encode())
        self._connection.pgconn.flush()

    def stream(self, sql: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        if not self._has_large_buffer:
            grow_buffer(self._connection.pgconn)
            self._has_large_buffer = True
        with self._with_settings():
            yield from copy_out(self._connection.pgconn, sql, columns)

    def insert(self, table: TableName, columns: Sequence[Column], batch: pa.RecordBatch) -> None:
        copy_in(self._connection, self.qualified(table), columns, batch)

    def table_names(self, schema: str | None, views: bool = False) -> list[str]:
        kinds = "'r', 'p', 'v', 'm', 'f'" if views else "'r', 'p'"
        where = self.literal(schema) if schema else "current_schema()"
        rows = self.execute(
            "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
            f"WHERE nspname = {where} AND NOT relispartition AND relkind IN ({kinds})"
        )
        return [name for (name,) in rows]

    def describe(self, name: TableName) -> Table | None:
        for part in filter(None, name):
            self._refuse_long_name(part)
        exact = self.qualified(name)
        for spelling in dict.fromkeys([exact, exact.lower()]):  # as SQL without quotes would find it
            for oid, schema, table, kind, rows, identity, key in self.execute(_TABLE.format(self.literal(spelling))):
                found = TableName(schema, table)
                traits = {
                    column: {
                        "nullable": nullable,
                        "automatic": automatic,
                        "generated": generated,
                        "fixed": fixed,
                        "collation": collation,
                    }
                    for column, nullable, automatic, generated, fixed, collation in self.execute(_COLUMNS.format(oid))
                }
                described = self.describe_query(f"SELECT * FROM {self.qualified(found)}")
                columns = tuple(replace(column, **traits[column.name]) for column in described)
                unwritable = None if kind in "rp" else "it is not a plain table"
                return Table(found, columns, tuple(key), identity, rows if rows > 0 else None, unwritable)
        return None

    def locate(self, name: TableName) -> TableName:
        return TableName(name.schema or self.execute("SELECT current_schema()")[0][0], name.name)

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        """A result's description names a domain's base type, which is the one that matters."""
        with self.errors(), self._with_settings():
            cursor = self._connection.execute(f"{sql} LIMIT 0".encode(), binary=True)
        result, names = cursor.pgresult, [field.name for field in cursor.description or []]
        assert result is not None
        asked = ", ".join(f"format_type({result.ftype(i)}, {result.fmod(i)})" for i in range(len(names)))
        return tuple(map(types.column, names, self.execute(f"SELECT {asked}")[0])) if names else ()

    def tables_behind(self, sql: str) -> list[TableName]:
        """Planning a query locks every table that it reads, until the snapshot ends."""
        self.describe_query(sql)
        return [TableName(*row) for row in self.execute(_LOCKED)]

    def identity(self, name: TableName) -> str | None:
        """From the catalog alone: an error for a table that may not be read would end the snapshot."""
        named = f"nspname = {self.literal(name.schema or '')} AND relname = {self.literal(name.name)}"
        rows = self.execute(
            f"SELECT {_IDENTITY} FROM pg_class c, pg_namespace n WHERE n.oid = relnamespace AND {named}"
        )
        return str(rows[0][0]) if rows else None

    def references(self, table: Table) -> list[Reference]:
        return Reference.from_links(self.execute(_REFERENCES.format(self.literal(self.qualified(table.name)))))

    def unseen(
        self, relation: str, where: str | None, columns: Sequence[str], allowed: Sequence[Guard]
    ) -> list[Unseen]:
        """With row_security off, a query that a policy would filter is an error, behind views too."""
        query = f"SELECT 1 FROM {relation}" + (f" WHERE (\n{where}\n)" if where else "")
        with self.transaction(commit=False) if self._write else nullcontext():
            if not self.accepts(query):  # for another reason, which reading it will give
                return []
            self.execute("SET LOCAL row_security = off")
            is_whole = self.accepts(query)
            if "row_security" in allowed:  # or else it stays off, for tables that a function reads as it runs
                self.execute("SET LOCAL row_security = on")
        return [] if is_whole else [visibility.ROW_SECURITY]

    def inherited(self, table: Table) -> str | None:
        oid = f"to_regclass({self.literal(self.qualified(table.name))})"
        has_heirs = self.execute(f"SELECT relhassubclass AND relkind = 'r' FROM pg_class WHERE oid = {oid}")[0][0]
        return f"{self.qualified(table.name)}.tableoid <> {oid}" if has_heirs else None

    def comparable(self, key: Pair, cell: str) -> str:
        """A key that another tool stored as text may be padded, or be a UUID in capitals."""
        if key.target.kind is not Kind.TEXT or key.target.padded:
            return cell
        if key.source.kind is Kind.UUID:
            return f"lower(replace({cell}, '-', ''))"
        return f"rtrim({cell})" if key.source.padded else cell

    def keyless_id(self, table: Table) -> RowId:
        place = (Column("tableoid", Kind.OTHER, "oid"), Column("ctid", Kind.OTHER, "tid"))
        return RowId(place, tuple(f"{self.qualified(table.name)}.{column.name}" for column in place))

    def mark(self) -> str:
        """The oldest transaction that is still open. Every row version carries the one that wrote it."""
        return str(self.execute("SELECT txid_snapshot_xmin(txid_current_snapshot())")[0][0])

    def written_since(self, target: str, mark: str) -> str:
        return f"age({target}.xmin) <= age('{int(mark) % 2**32}'::xid)"

    def rewritten_rows(self, own: Sequence[Table]) -> Counter[str]:
        names = ", ".join(self.literal(self.qualified(table.name)) for table in own)
        return Counter({row[0]: row[1] for row in self.execute(_REWRITTEN.format(names))})

    def make_private(self, table: TableName) -> None:
        name = self.qualified(table)
        if grantees := ", ".join(role for (role,) in self.execute(_GRANTEES.format(self.literal(name)))):
            self.execute(f"REVOKE ALL ON {name} FROM {grantees}")

    def accepts(self, query: str) -> bool:
        """An error would end the snapshot."""
        if self._status == _STATUS.IDLE:
            return super().accepts(query)
        self.execute("SAVEPOINT attempt")
        is_accepted = super().accepts(query)
        self.execute("ROLLBACK TO attempt", "RELEASE attempt")
        return is_accepted

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        for column in columns:
            self._refuse_long_name(column.name)
        return tuple(types.column(c.name, c.declared if self._has_type_of(c) else types.type_for(c)) for c in columns)

    def _has_type_of(self, column: Column) -> bool:
        if column.engine != self.engine:
            return False
        may_be_absent = column.kind is Kind.OTHER or column.declared == "citext"  # an enum, or an extension's type
        return not may_be_absent or bool(self.execute(f"SELECT to_regtype({self.literal(column.declared)})")[0][0])

    def _refuse_long_name(self, name: str) -> None:
        if len(name.encode()) > NAME_BYTES:
            raise ConfigError(
                f"{self.address.label}: '{name}' is longer than PostgreSQL's {NAME_BYTES} bytes. Rename it."
            )

    def column(self, name: str, declared: str) -> Column:
        return self.describe_query(f"SELECT NULL::{declared} AS {self.quote(name)}")[0]

    def as_text(self, column: Column, expression: str) -> str:
        if column.kind is Kind.BOOLEAN:
            return f"{expression}::int"
        if column.kind is Kind.BINARY:
            return f"encode({expression}, 'hex')"
        if column.kind is Kind.INTEGER and column.declared.startswith("bit"):
            signed = f"{expression}::bigint"
            return f"({signed} + CASE WHEN {signed} < 0 THEN {2**64} ELSE 0 END)"
        if column.declared == "money":
            return f"{expression}::numeric"
        return f"{expression}::text" if column.padded else expression

    def can_profile(self, figure: Figure, column: Column) -> bool:
        odd_number = column.declared.startswith(("bit", "money"))
        return super().can_profile(figure, column) and not (odd_number and figure.function != "count")

    def value(self, column: Column, text: str) -> str:
        return self.literal(rf"\x{text}") if column.kind is Kind.BINARY else super().value(column, text)

    def sqlalchemy_url(self) -> str:
        from sqlalchemy.engine import URL

        query = {name: str(value) for name, value in self._options.items() if name != "password"}
        login = (query.pop("user", None), self._options.get("password"))
        url = URL.create(self.address.sqlalchemy_driver, *login, database=query.pop("dbname", None), query=query)
        return url.render_as_string(hide_password=False)

    def sqlalchemy_setup(self) -> tuple[str, ...]:
        """For one transaction, as a pooler refuses them at login and would hand a session's on to others."""
        limits = {"statement_timeout": f"{self.watch.seconds}s", "lock_timeout": f"{lock_seconds()}s"}
        settings = _SETTINGS | limits | {"transaction_read_only": "on"}
        return ("SELECT " + ", ".join(f"set_config('{name}', '{to}', true)" for name, to in settings.items()),)

    def remarks(self) -> list[str]:
        if (version := self._connection.info.server_version // 10000) < OLDEST:
            raise ConfigError(f"{self.address.label}: this is PostgreSQL {version}. Tieout needs {OLDEST} or later.")
        return ["behind a pooler, so settings are made for each transaction"] * self.is_pooled

    def create_lasting(self, schema: str | None) -> str:
        return self.create_staging if replication.publication_of(self, schema) else "CREATE TABLE"

    def refuse_new_table(self, name: TableName) -> None:
        replication.refuse_new_table(self, name)

    def share(self, table: TableName) -> None:
        name = self.qualified(table)
        if roles := ", ".join(role for (role,) in self.execute(_FELLOWS.format(self.literal(name)))):
            with suppress(TieoutError):  # another run grants them in the same moment
                self.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {name} TO {roles}")

    def seal(self, table: TableName) -> str | None:
        """Every row carries the transaction that wrote it, and any change to a row or a type writes a new one."""
        name = self.qualified(table)
        ((rows, others, version),) = self.execute(_SEAL.format(table=name, oid=f"to_regclass({self.literal(name)})"))
        return None if others else f"{rows}/{version}"

    def rename(self, staged: TableName, target: TableName) -> list[str] | None:
        if staged.schema != target.schema:  # it would carry the staging schema's default grants along
            return None
        return [f"ALTER TABLE {self.qualified(staged)} RENAME TO {self.quote(target.name)}"]

    def add_key(self, staged: TableName, target: TableName, key: Sequence[str]) -> str:
        usual = TableName(target.schema, f"{target.name}_pkey")
        is_free = not self.execute(f"SELECT to_regclass({self.literal(self.qualified(usual))})")[0][0]
        named = (
            f"ADD CONSTRAINT {self.quote(usual.name)} "
            if is_free and len(usual.name.encode()) <= NAME_BYTES
            else "ADD "
        )
        return f"ALTER TABLE {self.qualified(staged)} {named}PRIMARY KEY ({', '.join(map(self.quote, key))})"

    def lock(self, table: TableName) -> None:
        self.execute(f"LOCK TABLE {self.qualified(table)} IN SHARE ROW EXCLUSIVE MODE")

    def after_publishing(self, table: Table) -> None:
        self.execute("SET CONSTRAINTS ALL IMMEDIATE")  # deferred triggers run now, where the digest sees them
        sequences.advance(self, table)
