"""Any table survives a round trip, and any one changed cell is found."""

from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.databases import ENGINES

import tieout

LARGEST = Decimal("9" * 20 + "." + "9" * 8)
VALUES = {
    "bigint": st.integers(-(2**63), 2**63 - 1),
    "numeric(28,8)": st.decimals(-LARGEST, LARGEST, places=8),
    "float8": st.floats(allow_nan=False, allow_infinity=False),
    "real": st.floats(allow_nan=False, allow_infinity=False, width=32),
    "boolean": st.booleans(),
    "text": st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("\"',\\\r\n\t N.\ufeff")),
    "bytea": st.binary(),
    "date": st.dates(date(1000, 1, 1)),
    "timestamp": st.datetimes(datetime(1000, 1, 1)),
    "time": st.times(),
    "uuid": st.uuids(),
}


@st.composite
def tables(draw, least=0):
    types = draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=6))
    row = st.tuples(*(st.none() | VALUES[declared] for declared in types))
    return types, draw(st.lists(row, min_size=least, max_size=6))


def fill(database, name, types, rows):
    columns = "".join(f", c{index} {declared}" for index, declared in enumerate(types))
    database.sql(f"drop table if exists {name}; create table {name}(id int primary key{columns})")
    with closing(database.connect()) as connection:
        marks = ", ".join(["%s"] * (len(types) + 1))
        connection.cursor().executemany(f"insert into {name} values ({marks})", [(n, *r) for n, r in enumerate(rows)])


@pytest.mark.parametrize("engine", ENGINES)
def test_any_table_survives_a_round_trip(database, engine):
    home, away = database("postgres"), database(engine)

    @settings(max_examples=25)
    @given(tables())
    def check(table):
        types, rows = table
        fill(home, "t", types, rows)
        fill(home, "back", types, [])
        away.sql("drop table if exists t")
        assert tieout.copy(home.url, "t", away.url, "t").published
        assert tieout.copy(away.url, "t", home.url, "back").published
        assert home.rows("select * from back order by id") == home.rows("select * from t order by id")

    check()


@pytest.mark.parametrize("engine", ENGINES)
def test_any_one_changed_cell_is_found_and_located(database, engine):
    home, away = database("postgres"), database(engine)

    @settings(max_examples=25)
    @given(tables(least=1), st.data())
    def check(table, data):
        types, rows = table
        row, place = data.draw(st.integers(0, len(rows) - 1)), data.draw(st.integers(0, len(types) - 1))
        value = data.draw(st.none() | VALUES[types[place]])
        assume(value != rows[row][place])
        fill(home, "t", types, rows)
        away.sql("drop table if exists t")
        assert tieout.copy(home.url, "t", away.url, "t").published
        rows[row] = (*rows[row][:place], value, *rows[row][place + 1 :])
        fill(home, "t", types, rows)
        record = tieout.compare(home.url, "t", away.url, "t")
        assert (record.verdict, record.rows.missing, record.rows.extra) == ("fail", 0, 0)
        assert [(sample.key, list(sample.source)) for sample in record.rows.samples] == [
            ({"id": str(row)}, [f"c{place}"])
        ]

    check()
