"""Names and values that would break SQL if they reached it unquoted."""

import json
from contextlib import closing

import pytest
from support.databases import ENGINES
from support.projects import failed

import tieout
from tieout.errors import TieoutError

WILD = "a\"b'c`d%s%$1?:x;--\\\né.ü{{x}}"
ONE_LINE = WILD.replace("\n", "")
VALUES = ["'; drop table t; --", "\\", "\\'", "%s %(x)s %", ":x ? $1 $$", "a\r\nb\t", '`"', "🙂", "\\.", "NULL", ""]
DAY, DAY_BEFORE = "2024-05-01", "2024-04-30"


def quoted(database, name):
    mark = "`" if database.engine == "mysql" else '"'
    return mark + name.replace(mark, mark * 2) + mark


def literal(database, text):
    return "'" + (text.replace("\\", "\\\\") if database.engine == "mysql" else text).replace("'", "''") + "'"


def as_given(table):
    """A name with a dot goes in double quotes."""
    return '"' + table.replace('"', '""') + '"' if "." in table else table


def text_type(database):
    return "varchar(40) collate utf8mb4_nopad_bin" if database.engine == "mysql" else "varchar(40)"


def wild_table(database, table, column):
    """Its key, a date and a value, each named after `column`."""
    key, day, value = (quoted(database, f"{column}{end}") for end in ("", "d", "v"))
    text = text_type(database)
    rows = ", ".join(f"({literal(database, one)}, '{DAY}', {literal(database, one)})" for one in VALUES)
    name = quoted(database, table)
    database.sql(f"create table {name} ({key} {text} primary key, {day} date, {value} {text})")
    database.sql(f"insert into {name} values {rows}, ('earlier', '{DAY_BEFORE}', 'x')")
    return name, value


def write_suite(folder, column, allowed):
    expectation = {"type": "expect_column_values_to_be_in_set", "kwargs": {"column": column, "value_set": allowed}}
    folder.write("expectations/known.json", json.dumps({"name": "known", "expectations": [expectation]}))


def contents(database, name):
    return sorted(database.rows(f"select * from {name}"))


@pytest.mark.parametrize(
    ("table", "column"),
    [(WILD, WILD), ("s", "s"), pytest.param("x" * 63, "é" * 31, marks=pytest.mark.soak)],
    ids=["wild", "an alias", "long"],
)
@pytest.mark.parametrize("engine", ENGINES)
def test_hostile_names_and_values_are_copied(database, engine, table, column):
    source, target = database(engine), database(engine)
    name, value = wild_table(source, table, column)
    ends = source.url, as_given(table), target.url, as_given(table)
    for number, mode in enumerate(["replace", "replace", "merge", "replace"]):
        if number == 3 and engine != "duckdb":  # a table that is pointed at is changed in place
            key = quoted(target, column)
            link = f"foreign key (k) references {name} ({key}) on delete cascade"
            target.sql(f"create table child (k {text_type(target)}, {link})")
            source.sql(f"delete from {name} where {quoted(source, column)} = 'earlier'")
        record = tieout.copy(*ends, mode=mode)
        assert (record.verdict, record.key) == ("pass", (column,))
        assert contents(target, name) == contents(source, name)
        source.sql(f"update {name} set {value} = replace({value}, 'a', 'aa')")


@pytest.mark.parametrize("engine", ENGINES)
def test_hostile_names_reach_windows_checks_and_suites(database, folder, engine):
    source, target = database(engine), database(engine)
    name, value = wild_table(source, WILD, ONE_LINE)
    wild_table(target, WILD, ONE_LINE)
    target.sql(f"update {name} set {value} = 'stale'")
    column = "{% raw %}" + value + "{% endraw %}"
    folder.write("checks/filled.sql", f"select count({column}) = {len(VALUES)} from {{{{ table }}}} staged")
    table = {"table": as_given(WILD)}
    folder.pipeline(
        source, target, source_has=table, target_has=table, window=f"{ONE_LINE}d", checks="filled", expectations="known"
    )

    def run(allowed):
        write_suite(folder, f"{ONE_LINE}v", allowed)
        return folder.run(date=DAY)

    assert failed(run(VALUES[1:])) == {("expectation", f"{ONE_LINE}v")}
    assert run(VALUES).published
    assert [row[::2] for row in set(contents(target, name)) - set(contents(source, name))] == [("earlier", "stale")]
    assert len(contents(target, name)) == len(VALUES) + 1


def test_an_expectation_that_cannot_name_its_column_is_no_pass(database, folder):
    source = database("sqlite")
    wild_table(source, "t", "line\nbreak")
    write_suite(folder, "line\nbreakv", [*VALUES, "x"])
    folder.pipeline(source, database("sqlite"), expectations="known")
    record = folder.run()
    assert [check.column for check in record.checks if check.status == "error"] == ["line\nbreakv"]
    assert not record.published


@pytest.mark.parametrize("where", ["table", "column"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_long_name_is_kept_whole_or_refused(database, engine, where):
    long = "n" * 64 + "_end"
    table, column = (long, "id") if where == "table" else ("t", long)
    source, target = database("sqlite", f"create table t ({column} int); insert into t values (1)"), database(engine)
    if engine in ("postgres", "mysql"):
        with pytest.raises(TieoutError, match=r"(?i)63 bytes|too long|incorrect (table|column) name"):
            tieout.copy(source.url, "t", target.url, table)
        assert [name for name in target.tables() if name != "_tieout_control"] == []
    else:
        assert tieout.copy(source.url, "t", target.url, table).published
        with closing(target.connect()) as connection:
            assert connection.execute(f"select * from {table}").description[0][0] == column
