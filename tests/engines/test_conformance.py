"""One suite over every pair of engines."""

from itertools import product

import pytest
from support.databases import ENGINES, MSSQL_URL
from support.projects import failed

import tieout

# A table of each engine's types, at their edges. A column's rows: an ordinary value, two hard ones, and NULL.
TYPES = {
    "postgres": {
        "smallint": ["1", "-32768", "32767"],
        "bigint": ["1", "-9223372036854775808", "9007199254740993"],
        "numeric(12,3)": ["6.945", "-0.001", "999999999.999"],
        "numeric(3,3)": ["0.5", "-0.001", "0"],
        "numeric(70,35)": ["1.5", "12345678901234567890123456789012345.12345678901234567890123456789012345", "0"],
        "numeric": ["1.50", "0.33333333333333333333", "100000000000000000000"],
        "real": ["0.1", "16777215", "3.4028235e38"],
        "float8": ["0.30000000000000004", "5e-324", "-1.7976931348623157e308"],
        "boolean": ["true", "false", "true"],
        "bit(12)": ["5::bit(12)", "4095::bit(12)", "0::bit(12)"],
        "text": ["''", r"E'\uFEFFa,\"b\"\\ \r\n🙂 '", r"'\.'"],
        "varchar(9)": ["'0042'", "'NULL'", r"'\N'"],
        "char(5)": ["'ab'", "''", "' é'"],
        "bytea": [r"'\x00ff5c80'", "''", "'a'"],
        "date": ["'2024-02-29'", "'1000-01-01'", "'9999-12-31'"],
        "timestamp": ["'2024-03-31 02:30:00.000001'", "'2024-05-01'", "'9999-12-31 23:59:59.999999'"],
        "timestamptz": ["'2024-05-01 12:00:00.25+02'", "'1900-01-01 00:00+00'", "'2100-01-01 00:00-11'"],
        "time": ["'12:42:00'", "'00:00:00'", "'23:59:59.999999'"],
        "interval": ["'130:15:00'", "'-1 day 2 hours'", "'1 year 2 months 3 days 0.5 seconds'"],
        "uuid": ["'AAAAAAAA-0000-4000-8000-00000000000F'", "'00000000-0000-0000-0000-000000000000'", "null"],
        "jsonb": ["""'{"z": 1.5, "a": [1, null, "é"]}'""", "'null'", "'9007199254740993'"],
        "int[]": ["'{1,2}'", "'{}'", "'{NULL}'"],
        "inet": ["'10.0.0.1'", "'::1'", "'10.0.0.0/8'"],
    },
    "mysql": {
        "tinyint(1)": ["7", "-1", "0"],
        "int(5) zerofill": ["42", "0", "4294967295"],
        "bigint unsigned": ["1", "18446744073709551615", "9007199254740993"],
        "decimal(6,3)": ["6.945", "-4.170", "0"],
        "decimal(65,30)": ["1", "12345678901234567890123456789012345.123456789012345678901234567891", "-0.1"],
        "float": ["7.654321", "16777215", "1e-30"],
        "double": ["0.1e0+0.2e0", "1e20", "1e-7"],
        "bit(1)": ["0", "1", "1"],
        "bit(64)": ["5", "18446744073709551615", "0"],
        "year": ["2024", "0", "1901"],
        "varchar(9) character set latin1": ["'søt'", "'5€'", "'ab '"],
        "mediumtext": ["'it''s'", "repeat('🙂', 20000)", r"'a\\'"],
        "char(5)": ["'ab'", "''", "'1e5'"],
        "enum('a(1)','2','1')": ["'a(1)'", "'2'", "'1'"],
        "set('a','b')": ["'a,b'", "''", "'b'"],
        "varbinary(9)": ["x'00ff5c80'", "''", "x'27'"],
        "date": ["'2024-02-29'", "'1000-01-01'", "'9999-12-31'"],
        "datetime(6)": ["'2024-03-31 02:30:00.000001'", "'2024-05-01'", "'9999-12-31 23:59:59'"],
        "timestamp(3) null": ["'2024-05-01 12:00:00.250'", "'1970-01-02'", "'2038-01-01'"],
        "time(2)": ["'130:15:00'", "'-00:30:00.25'", "'00:00:00'"],
        "json": ["""'{"z":1,"a":[1,2]}'""", """'"é"'""", "'[]'"],
    },
    "sqlite": {
        "integer": ["1", "-9223372036854775808", "9007199254740993"],
        "numeric": ["3", "3.5", "1e-7"],
        "decimal(5,2)": ["6.945", "1", "-0.25"],
        "real": ["0.1 + 0.2", "1e300", "2"],
        "boolean": ["1", "0", "1"],
        "bool": ["1", "7", "0"],
        "text": ["'007'", "''", "'é\n'"],
        "int": ["1", "'n/a'", "2.5"],
        "": ["1", "2", "3"],
        "blob": ["x'00ff'", "x''", "x'61'"],
        "date": ["'2024-05-01'", "'2024-05-01 08:00'", "'0001-01-01'"],
        "datetime": ["'2024-05-01T08:10:00.250Z'", "'2024-05-01 08:10:00+07:00'", "'2024-05-01'"],
    },
    "duckdb": {
        "utinyint": ["0", "255", "1"],
        "hugeint": ["1", "170141183460469231731687303715884105727", "-1"],
        "decimal(38,10)": ["1.5", "-0.0000000001", "'9999999999999999999999999999.9999999999'"],
        "decimal(3,3)": ["0.5", "-0.001", "0"],
        "float": ["0.1", "16777215", "1e-30"],
        "double": ["'0.30000000000000004'", "1e20", "1e-7"],
        "boolean": ["true", "false", "true"],
        "varchar": ["''", "'None'", "'\"'"],
        "enum('x','y')": ["'x'", "'y'", "'x'"],
        "blob": [r"'\x00\xFF'", "''", "'a'"],
        "date": ["'2024-02-29'", "'1000-01-01'", "'9999-12-31'"],
        "timestamp_ns": ["'2024-05-01 08:10:00.123456789'", "'2024-05-01'", "'1700-01-01'"],
        "timestamptz": ["'2024-05-01 12:00:00.25+02'", "'1900-01-01 00:00:00+00'", "null"],
        "time": ["'12:42:00'", "'00:00:00'", "'23:59:59.999999'"],
        "interval": ["'130 hours'", "'-1 day 2 hours'", "'14 months 3 days'"],
        "uuid": ["'AAAAAAAA-0000-4000-8000-00000000000F'", "null", "null"],
        "json": ["""'{"z":1,"a":[1,2]}'""", "'null'", "'1.10'"],
        "int[]": ["[1, 2]", "[]", "[null]"],
    },
    "mssql": {
        "tinyint": ["1", "0", "255"],
        "bigint": ["1", "-9223372036854775808", "9007199254740993"],
        "bit": ["1", "0", "1"],
        "decimal(38,10)": ["1.5", "-0.0000000001", "9999999999999999999999999999.9999999999"],
        "money": ["6.9451", "-0.0001", "922337203685477.5807"],
        "real": ["0.1", "16777215", "1e-30"],
        "float": ["0.30000000000000004e0", "1e20", "-1.7976931348623157e308"],
        "nvarchar(max)": ["N''", "replicate(convert(nvarchar(max), N'🙂'), 20000)", "N'it''s '"],
        "varchar(9)": ["'0042'", "N'5€'", "'NULL'"],
        "nchar(5)": ["N'ab'", "N''", "N' é'"],
        "varbinary(9)": ["0x00ff5c80", "0x", "0x27"],
        "date": ["'2024-02-29'", "'1000-01-01'", "'9999-12-31'"],
        "datetime": ["'2024-03-31T02:30:00.003'", "'1753-01-01T00:00:00'", "'9999-12-31T23:59:59.997'"],
        "smalldatetime": ["'2024-03-31T02:30:00'", "'1900-01-01T00:00:00'", "'2079-06-06T23:59:00'"],
        "datetime2(7)": ["'2024-05-01 08:10:00.1234567'", "'2024-05-01'", "'1700-01-01'"],
        "datetimeoffset(3)": ["'2024-05-01 12:00:00.25 +02:00'", "'1900-01-01 00:00:00 +00:00'", "null"],
        "time(6)": ["'12:42:00'", "'00:00:00'", "'23:59:59.999999'"],
        "uniqueidentifier": ["'AAAAAAAA-0000-4000-8000-00000000000F'", "null", "null"],
        "xml": ["N'<a b=\"1\">é</a>'", "N'<a/>'", "null"],
    },
}
# Values that a target has no way to hold, and the nearest that it has.
NEAREST = {"mssql": {"5e-324": "2.2250738585072014e-308"}}
SERVERS = [*ENGINES, "postgres_second", "mysql_second", *(["mssql"] if MSSQL_URL else [])]
PAIRS = [pair for pair in product(SERVERS, repeat=2) if not all(name.endswith("_second") for name in pair)]


def every_type(engine, target=None):
    types = TYPES[engine.removesuffix("_second")]
    columns = ", ".join(f"c{index} {declared}" for index, declared in enumerate(types))
    rows = [*zip(*types.values(), strict=True), ["null"] * len(types)]
    rows = [[NEAREST.get(target, {}).get(value, value) for value in row] for row in rows]
    values = ", ".join(f"({number}, {', '.join(row)})" for number, row in enumerate(rows))
    return f"create table t(id int primary key, {columns}); insert into t values {values}"


def assert_ties_out(record):
    assert record.verdict == "pass", (
        failed(record),
        record.rows.samples,
        [c.example for c in record.checks if c.example],
    )


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_every_type_survives_there_and_back(database, source, target):
    origin, copy = database(source, every_type(source, target)), database(target)
    for mode in ("replace", "replace", "merge"):  # the first creates the table
        record = tieout.copy(origin.url, "t", copy.url, "t", mode=mode)
        assert_ties_out(record)
        assert record.published
    assert copy.rows("select count(*) from t") == [(4,)]
    assert_ties_out(tieout.compare(origin.url, "t", copy.url, "t"))
    assert_ties_out(tieout.compare(copy.url, "t", origin.url, "t"))

    # Back into the source's own types, where its own driver must see no change.
    home = database(source, every_type(source) + "; delete from t")
    assert_ties_out(tieout.copy(copy.url, "t", home.url, "t"))
    if source != "sqlite":  # which keeps any spelling
        respelled = ("json", "interval", "timestamptz", "datetimeoffset(3)")
        same = [f"c{i}" for i, name in enumerate(TYPES[origin.engine]) if name not in respelled]
        query = f"select {', '.join(same)} from t order by id"
        assert home.rows(query) == origin.rows(query)
    assert not copy.staging_tables()


@pytest.mark.parametrize("engine", SERVERS)
def test_a_query_gives_what_its_table_gives(database, engine):
    origin, copy = database(engine, every_type(engine)), database("postgres")
    query = {"table": None, "query": "select * from t -- all of it"}
    assert_ties_out(tieout.copy(origin.url, "t", copy.url, "t", "id", source_settings=query))
    assert_ties_out(tieout.compare(origin.url, "t", copy.url, "t"))


@pytest.mark.parametrize("engine", ["postgres", "mysql", "duckdb"])
def test_a_copy_within_an_engine_keeps_its_types(database, engine):
    both = database(engine, every_type(engine))
    assert_ties_out(tieout.copy(both.url, "t", both.url, "u"))
    column = "column_type" if engine == "mysql" else "data_type"
    here = "database()" if engine == "mysql" else "current_schema()"
    query = f"select {column} from information_schema.columns where table_schema = {here} and table_name = '{{}}'"
    assert both.rows(query.format("u") + " order by ordinal_position") == both.rows(
        query.format("t") + " order by ordinal_position"
    )


@pytest.mark.parametrize("engine", ["mysql", "mysql_second"])
def test_mysql_is_told_goodbye(database, engine):
    both = database(engine, "create table t(id int)")
    before = both.rows("show global status like 'Aborted_clients'")
    assert_ties_out(tieout.copy(both.url, "t", both.url, "u"))
    assert both.rows("show global status like 'Aborted_clients'") == before
