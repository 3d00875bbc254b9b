import csv
import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from engines.test_conformance import TYPES, assert_ties_out, every_type
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from support.databases import ENGINES
from support.projects import failed

import tieout
from tieout.engines.files.readers import csv_rows

NAMES = ["t.csv", "t.jsonl", "t.json", "t.parquet"]
PLAIN = """
create table t(id bigint, code text, amount decimal(20,2), day date, seen timestamptz, paid boolean);
insert into t values (9007199254740993, '0042', 123456789012345678.91, '2024-02-29', '2024-05-01 12:00:00+02', true),
  (null, '', null, null, null, null), (3, 'None', -0.5, '0001-01-01', null, false), (4, null, 0, null, null, null)
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_every_type_survives_every_format_and_the_way_back(database, disk, engine):
    origin = database(engine, every_type(engine))
    for name in NAMES:
        assert_ties_out(record := disk.receive(origin, name))
        assert record.published
        assert_ties_out(tieout.compare(origin.url, "t", disk.url, name))

        home = database(engine, every_type(engine) + "; delete from t")
        assert_ties_out(tieout.copy(disk.url, name, home.url, "t"))
        if engine != "sqlite":  # which keeps any spelling
            same = [f"c{i}" for i, one in enumerate(TYPES[engine]) if one not in ("json", "interval", "timestamptz")]
            query = f"select {', '.join(same)} from t order by id"
            assert home.rows(query) == origin.rows(query)
    assert not disk.staged()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet"])
def test_every_type_survives_s3(database, bucket, name):
    origin, new = database("duckdb", every_type("duckdb")), database("sqlite")
    assert_ties_out(bucket.receive(origin, name))
    assert_ties_out(tieout.copy(bucket.url, name, new.url, "t"))
    assert_ties_out(tieout.compare(origin.url, "t", new.url, "t"))
    assert bucket.all_names() == [f"_{name}.manifest.json", name]


def test_other_programs_read_the_same_values(database, disk):
    origin = database("duckdb", PLAIN)
    for name in [*NAMES, "t.csv.gz"]:
        assert disk.receive(origin, name).published
    assert disk.read("t.csv").decode().splitlines() == [
        "id,code,amount,day,seen,paid",
        "9007199254740993,0042,123456789012345678.91,2024-02-29,2024-05-01 10:00:00+00:00,true",
        ',"",,,,',
        "3,None,-0.50,0001-01-01,,false",
        "4,,0.00,,,",
    ]
    assert gzip.decompress(disk.read("t.csv.gz")) == disk.read("t.csv")
    records = json.loads(disk.read("t.json"), parse_float=Decimal)
    assert records == [json.loads(line, parse_float=Decimal) for line in disk.read("t.jsonl").splitlines()]
    assert [record["code"] for record in records] == ["0042", "", "None", None]
    exact = {"id": 9007199254740993, "code": "0042", "amount": Decimal("123456789012345678.91"), "paid": True}
    assert records[0] == exact | {"day": "2024-02-29", "seen": "2024-05-01 10:00:00+00:00"}
    stored = parquet.read_table(io.BytesIO(disk.read("t.parquet")))
    assert stored.to_pylist()[0] == exact | {"day": date(2024, 2, 29), "seen": datetime(2024, 5, 1, 10, tzinfo=UTC)}


@pytest.mark.parametrize("name", ["t.csv", "t.json"])
def test_the_manifest_gives_the_next_hop_its_types_until_the_file_is_changed(database, place, name):
    origin = database("duckdb", "create table t(code text, n decimal(6,3)); insert into t values ('12', 1)")
    place.receive(origin, name)
    assert place.table(name) == ({"code": "text", "n": "decimal(6,3)"}, [("12", "1.000")])
    place.write(name, place.read(name).replace(b"1.000", b'"abc"'))
    assert place.table(name)[0]["n"] == "text"


@pytest.mark.parametrize("name", NAMES)
def test_a_table_with_no_rows_or_only_nulls_keeps_its_shape(database, disk, name):
    origin = database("duckdb", "create table t(n int)")
    assert disk.receive(origin, name).published
    assert disk.table(name) == ({"n": "integer"}, [])
    assert disk.receive(origin.sql("insert into t values (null), (null)"), name).published
    assert disk.table(name) == ({"n": "integer"}, [(None,), (None,)])


def test_a_value_that_parquet_cannot_hold_is_named_and_can_go_as_text(database, disk):
    origin = database("duckdb", "create table t(id int primary key, day date)")
    origin.sql("insert into t values (1, '2024-01-01'), (2, 'infinity'), (3, null)")
    record = disk.receive(origin, "t.parquet")
    assert failed(record) == {("storable", "day")}
    assert "'infinity' in the row where id" in record.checks[-1].example
    assert disk.all_names() == []
    assert tieout.copy(origin.url, "t", disk.url, "t.parquet", target_settings={"types": {"day": "text"}}).published


def test_rows_survive_wherever_the_reader_cuts_the_file(database, disk, monkeypatch):
    values = ['a\r\n"b",\r\n\r\nc', "\ufeffx", "\n", '"', "\r", "plain"]
    text = io.StringIO()
    csv.writer(text).writerows([("id", "note", "last"), *((n, one, one) for n, one in enumerate(values))])
    disk.write("t.csv", text.getvalue())
    for size in range(2, 60, 2):
        monkeypatch.setattr(csv_rows, "BATCH_BYTES", size)
        assert disk.table("t.csv")[1] == [(str(n), one, one) for n, one in enumerate(values)]


HARD_TEXT = st.text(st.sampled_from(',;"\\\r\n\t\0 \ufeffé🙂0N\x1a') | st.characters(codec="utf-8"), max_size=8)
COLUMNS = [
    (pa.string(), HARD_TEXT),
    (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    (pa.float64(), st.floats(allow_nan=False)),
    (pa.decimal128(38, 12), st.integers(1 - 10**38, 10**38 - 1).map(lambda digits: Decimal(f"{digits}e-12"))),
    (pa.bool_(), st.booleans()),
    (pa.binary(), st.binary(max_size=4)),
    (pa.date32(), st.dates()),
    (pa.timestamp("us"), st.datetimes()),
    (pa.time64("us"), st.times()),
]


@st.composite
def tables(draw):
    count, chosen = draw(st.integers(0, 8)), draw(st.lists(st.sampled_from(COLUMNS), max_size=5))
    columns = [
        pa.array(draw(st.lists(st.none() | values, min_size=count, max_size=count)), held)
        for held, values in [*chosen, COLUMNS[0]]
    ]
    return pa.table(columns, [f"{draw(HARD_TEXT)}{place}" for place in range(len(columns))])


@settings(max_examples=30)
@given(tables())
def test_any_table_survives_a_way_through_every_format(tmp_path_factory, table):
    folder, names = tmp_path_factory.mktemp("way"), ["first.parquet", *NAMES]
    parquet.write_table(table, folder / names[0])
    for source, target in zip(names, NAMES, strict=False):
        assert_ties_out(tieout.copy(str(folder), source, str(folder), target))
    assert parquet.read_table(folder / "t.parquet").equals(table)
