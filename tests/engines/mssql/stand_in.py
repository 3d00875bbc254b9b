"""A stand-in for SQL Server: pysqlbridge speaks the protocol, sqlglot parses each statement, and DuckDB runs it.

It shows that the statements parse as T-SQL and fit together. It cannot show how a real server answers them.
"""

import itertools
import json
import re

import duckdb
import sqlglot
from pysqlbridge.tds.result import Column, Float, Integer, NVarChar, QueryError, QueryResult
from sqlglot import exp

NOTHING = QueryResult([], [])
_CATALOG = """
create schema dbo; create schema sys;
create macro hashbytes(algorithm, bytes) as unhex(sha256(bytes)); create macro db_name() as 'erp'; create macro switchoffset(moment, zone) as moment;
create table sys.databases as select 'erp' as name, 1 as snapshot_isolation_state;
create table sys.schemas as select 1 as schema_id, 'dbo' as name;
create table sys.objects(object_id int, name text, schema_id int, type text, is_ms_shipped int);
create table sys.columns(object_id int, column_id int, name text, declared text, collation_name text, is_nullable int,
  is_identity int, key_ordinal int, default_object_id int default 0, is_computed int default 0,
  generated_always_type int default 0);
create table sys.masked_columns(object_id int, name text, is_masked int);
create table sys.grants(permission text); create macro quotename(name) as name;
create macro has_perms_by_name(a, b, wanted) as (select count(*) from sys.grants where permission = wanted),
  (a, b, wanted, c, d) as 0;
create table sys.synonyms(name text, schema_id int, base_object_name text);
create table sys.partitions(object_id int, index_id int, "rows" int);
create view sys.indexes as select object_id, 1 as index_id, 1 as is_primary_key from sys.objects;
create view sys.index_columns as select object_id, 1 as index_id, column_id, key_ordinal from sys.columns;
create table sys.foreign_keys(object_id int, name text, parent_object_id int, referenced_object_id int,
  delete_referential_action_desc text, is_disabled int default 0, update_referential_action_desc text);
create table sys.foreign_key_columns(constraint_object_id int, constraint_column_id int, parent_object_id int,
  parent_column_id int, referenced_object_id int, referenced_column_id int);
create macro object_id(full_name) as (select object_id from sys.objects where '[dbo].[' || name || ']' = full_name);
"""
_TYPES = {
    "n?(var)?char|n?text|xml": "text",
    "(small)?datetime": "timestamp",
    "time": "time",
    "uniqueidentifier": "uuid",
    "(var)?binary": "blob",
    "money": "decimal(19,4)",
    "bit|tinyint": "utinyint",
    "float$": "double",
    "real|float": "real",
}
# sqlglot has no grammar for this one.
_IDENTITY_INSERT = re.compile(r"SET IDENTITY_INSERT \[\w+\]\.\[\w+\] (ON|OFF)")
_SETTINGS = re.compile(r"(SET (NOCOUNT|XACT_ABORT|ANSI_\w+|NUMERIC_ROUNDABORT|LOCK_TIMEOUT|TEXTSIZE) \w+;? ?)+")


class _Text(NVarChar):
    def encode(self, value):
        # pysqlbridge leaves the end mark off empty text, and the driver waits for it.
        return bytes(12) if value == "" else super().encode(value)


class StandIn:
    def __init__(self):
        self.database, self.statements, self._numbers = duckdb.connect(), [], itertools.count(1)
        self.database.execute(_CATALOG)
        self.views = {}  # a table that stands for a view, and the one that it reads

    def __call__(self, query):
        sql, parameters = query.sql, list(query.parameters.values())
        if query.procedure == "sp_prep_exec":
            _, _, sql, *parameters = query.arguments
        elif query.procedure:
            return NOTHING
        self.statements.append(sql)
        connection = query.session.setdefault("duckdb", self.database.cursor())
        try:
            return self._answer(connection, sql, parameters)
        except duckdb.ConstraintException as error:
            raise QueryError(str(error)[:500], number=2627) from None
        except duckdb.ConversionException as error:
            raise QueryError(str(error)[:500], number=8115) from None
        except (duckdb.Error, sqlglot.ParseError) as error:
            raise QueryError(str(error)[:500], number=102) from None

    def sql(self, script):
        for statement in script.split(";"):
            found = self._answer(self.database, statement, [])
        return [tuple(row) for row in found.rows]

    def _answer(self, connection, sql, parameters):
        if _IDENTITY_INSERT.fullmatch(sql) or _SETTINGS.fullmatch(sql):
            return NOTHING
        if sql == "SET TRANSACTION ISOLATION LEVEL SNAPSHOT":
            return NOTHING
        if guarded := re.fullmatch(r"IF (.+) ROLLBACK", sql):
            _parsed(f"SELECT 1 WHERE {guarded[1]}")
            return NOTHING
        tree = _parsed(sql)
        if sql.startswith("SELECT DISTINCT source_schema"):  # in browse mode
            name = _parsed(tree.find(exp.National).name).find(exp.Table).name
            return _result(connection.execute("select 'dbo', ?", [self.views.get(name, name)]))
        if "sys.masked_columns" in sql:
            table = _parsed(tree.find(exp.National).name).find(exp.Table).name
            traced = f"""(select c.name, 'dbo' as source_schema, o.name as source_table, c.name as source_column,
                0 as is_hidden, column_id as column_ordinal
                from sys.columns c join sys.objects o on o.object_id = c.object_id where o.name = '{table}') r,"""
            tree = _parsed(re.sub(r"sys\.dm_exec.*?, NULL, 1\) r,", traced, sql, flags=re.DOTALL))
        elif "dm_exec_describe_first_result_set" in sql:
            return _result(self._described(connection, _parsed(tree.find(exp.National).name)))
        self._note(connection, tree)
        if tree.find(exp.OpenJSON):
            rows = json.loads(parameters[0])
            names = ", ".join(cell.name for cell in tree.find(exp.OpenJSON).expressions)
            cells = ", ".join(f"unnest(?::text[]) AS {name}" for name in names.split(", "))
            tree.expression.set("from_", exp.From(this=exp.to_table("given")))
            connection.execute(f"create or replace temp table given as select {cells}", list(zip(*rows, strict=True)))
        connection.execute(_for_duckdb(tree))
        return _result(connection) if isinstance(tree, exp.Query) else NOTHING

    def _described(self, connection, query):
        return connection.execute(
            "select c.name, declared, collation_name, null from sys.columns c join sys.objects o using (object_id) "
            "where o.name = ? and list_contains(?, c.name) order by column_id",
            [query.find(exp.Table).name, connection.sql(_for_duckdb(query)).columns],
        )

    def _note(self, connection, tree):
        """Keep the catalog in step."""
        if isinstance(tree, exp.Drop):
            connection.execute("delete from sys.objects where name = ?", [tree.find(exp.Table).name])
        if not isinstance(tree, exp.Create | exp.Alter):
            return
        name, key = tree.find(exp.Table).name, [part.name for k in tree.find_all(exp.PrimaryKey) for part in _parts(k)]
        if isinstance(tree, exp.Create):
            connection.execute("insert into sys.objects values (?, ?, 1, 'U', 0)", [next(self._numbers), name])
        for column in tree.find_all(exp.ColumnDef):
            collation = column.find(exp.CollateColumnConstraint)
            connection.execute(
                "insert into sys.columns select object_id, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0 "
                "from sys.objects where name = ?",
                [
                    next(self._numbers),
                    column.name,
                    _declared(column.kind),
                    collation and collation.this.sql(),
                    column.name not in key,
                    bool(column.find(exp.AutoIncrementColumnConstraint, exp.GeneratedAsIdentityColumnConstraint)),
                    key.index(column.name) + 1 if column.name in key else 0,
                    name,
                ],
            )


def _parts(key):
    return key.find_all(exp.Identifier)


def _parsed(sql):
    tree = sqlglot.parse_one(sql, read="tsql")
    # sqlglot keeps what it cannot read as a Command, and reads row values, which T-SQL does not have.
    if tree.find(exp.Command) or any(isinstance(test.this, exp.Tuple) for test in tree.find_all(exp.In)):
        raise sqlglot.ParseError(f"Not T-SQL: {sql}")
    return tree


def _declared(kind):
    own = {exp.DataType.Type.INT: "int", exp.DataType.Type.DOUBLE: "float", exp.DataType.Type.FLOAT: "float"}
    return own.get(kind.this) or kind.sql("tsql").lower().replace(" ", "")


def _type(kind):
    declared = _declared(kind)
    return exp.DataType.build(next((to for of, to in _TYPES.items() if re.match(of, declared)), declared), "duckdb")


def _for_duckdb(tree):
    tree = tree.copy()
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Convert):
            cast, style = exp.Cast(this=node.expression, to=_type(node.this)), node.args.get("style")
            if style and style.name == "2":
                cast = exp.func("unhex" if "binary" in _declared(node.this) else "hex", node.expression)
            node.replace(cast)
        elif isinstance(node, exp.ColumnDef):
            node.set("kind", _type(node.kind))
            node.set("constraints", [])
        elif isinstance(node, exp.PrimaryKey):
            node.set("expressions", list(_parts(node)))
        elif isinstance(node, exp.Table):
            node.set("hints", None)
        elif isinstance(node, exp.Collate):
            node.replace(node.this)
        elif isinstance(node, exp.National):
            node.replace(exp.Literal.string(node.name))
    return re.sub(r"(?i)[$@]+SERVERNAME|CURRENT_SCHEMA(\(\))?|SCHEMA_NAME\(\)", "'dbo'", tree.sql("duckdb"))


def _result(connection):
    rows, columns = [list(row) for row in connection.fetchall()], []
    for place, (name, kind, *_) in enumerate(connection.description):
        wire = Integer(8) if "INT" in str(kind) else Float(8) if str(kind) == "DOUBLE" else _Text(None)
        for row in rows if isinstance(wire, NVarChar) else ():
            row[place] = None if row[place] is None else str(row[place])
        columns.append(Column(name[:100], wire))
    return QueryResult(columns, rows)
