"""Parquet as other programs write it."""

import base64
import io
import json
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet
from pyarrow.parquet import encryption

import tieout
from tieout.errors import ConfigError


def written(columns, **options):
    parquet.write_table(pa.table(columns), out := io.BytesIO(), **options)
    return out.getvalue()


def by_duckdb(disk, query):
    duckdb.connect().execute(f"copy ({query}) to '{disk.write('t.parquet', '').root}/t.parquet'")
    return disk


def test_parquet_from_another_program(disk):
    columns = {
        "tags": pa.array([["a", None]]),
        "kind": pa.array(["x"]).dictionary_encode(),
        "took": pa.array([timedelta(hours=-130, milliseconds=-250)], pa.duration("ms")),
        "at": pa.array([0], pa.timestamp("ms", "Asia/Dhaka")),
        "tiny": pa.array([Decimal("1e-10")], pa.decimal128(12, 10)),
        "id": pa.array([UUID(int=1).bytes], pa.uuid()),
    }
    types, (row,) = disk.write("t.parquet", written(columns)).table("t.parquet")
    assert list(types.values()) == ["json", "text", "duration", "instant", "decimal(12,10)", "uuid"]
    assert row == ('["a",null]', "x", "-130:00:00.250", "1970-01-01 00:00:00.000", "0.0000000001", str(UUID(int=1)))


def test_folders_below_the_patterns_start_are_columns(place, database):
    origin = database("duckdb", "create table t as select 1 id")
    for folders in ("y=2024/region=E%2FU", "y=2025/region=__HIVE_DEFAULT_PARTITION__"):
        assert place.receive(origin, f"sales/{folders}/part.parquet").published
    types = {"id": "integer", "y": "integer", "region": "text"}
    assert place.table("sales/**/*.parquet") == (types, [("1", "2024", "E/U"), ("1", "2025", None)])
    assert place.table("sales/y=2024/*/*.parquet")[1] == [("1", "E/U")]
    with pytest.raises(ConfigError, match="differ in the column 'region'"):
        place.write("sales/y=2026/part.parquet", written({"id": [1]})).table("sales/**/*.parquet")


def test_a_part_whose_column_is_all_null_joins_the_others(disk):
    for name, values in [("a", pa.nulls(1)), ("b", pa.array(["x"])), ("c", pa.nulls(1, pa.float64()))]:
        disk.write(f"{name}.parquet", written({"v": values}))
    assert disk.table("*.parquet") == ({"v": "text"}, [(None,), ("x",), (None,)])
    with pytest.raises(ConfigError, match="differ in the column 'v': integer and text"):
        disk.write("d.parquet", written({"v": [1]})).table("*.parquet")


def test_a_flipped_bit_is_found(disk):
    content = written({"n": [1, 1111, 9999]}, write_page_checksum=True, compression="none")
    disk.write("t.parquet", content.replace((1111).to_bytes(8, "little"), (1110).to_bytes(8, "little")))
    with pytest.raises(ConfigError, match="damaged.*checksum"):
        disk.table("t.parquet")


def test_infinite_far_and_bc_dates_reach_postgres(disk, database):
    days = "('infinity'), ('-infinity'), ('0044-03-15 (BC)'), ('0001-02-29 (BC)'), ('123456-01-01'), ('2024-05-01'), (null)"
    by_duckdb(
        disk,
        f"select d::date d, d::date + time '10:00:00.25' m, interval '1 month 2 days 3.5 s' i from (values {days}) t(d)",
    )
    target = database("postgres")
    assert tieout.copy(disk.url, "t.parquet", target.url, "t").published
    assert target.rows("select d::text, m::text from t order by t.d") == [
        ("-infinity", "-infinity"),
        ("0044-03-15 BC", "0044-03-15 10:00:00.25 BC"),
        ("0001-02-29 BC", "0001-02-29 10:00:00.25 BC"),
        ("2024-05-01", "2024-05-01 10:00:00.25"),
        ("123456-01-01", "123456-01-01 10:00:00.25"),
        ("infinity", "infinity"),
        (None, None),
    ]
    assert target.rows("select distinct i = interval '1 month 2 days 3.5 s' from t") == [(True,)]


def test_int96_keeps_both_its_nanoseconds_and_its_years(disk):
    fine = pa.array([1_700_000_000_123_456_789, -1], pa.timestamp("ns"))
    far = pa.array([datetime(9999, 12, 31, 1, 2, 3, 456789), datetime(1, 1, 1)])
    columns = {"fine": fine, "far": far, "both": pa.StructArray.from_arrays([fine, far], ["a", "b"])}
    disk.write("t.parquet", written(columns, use_deprecated_int96_timestamps=True, store_schema=False))
    first, second = disk.table("t.parquet")[1]
    assert first[:2] == ("2023-11-14 22:13:20.123456789", "9999-12-31 01:02:03.456789")
    assert json.loads(first[2]) == {"a": "2023-11-14T22:13:20.123456789", "b": "9999-12-31T01:02:03.456789"}
    assert second[:2] == ("1969-12-31 23:59:59.999999999", "0001-01-01 00:00:00.000000")


def test_nested_values_lose_nothing(disk):
    nested = """['nan'::double, '-inf', 1.5, null] l, map {1: ['12345-01-01'::date], 2: null} m, time '24:00:00' t,
      {'at': '2024-01-01 00:00:00.123456789'::timestamp_ns, 'end': 'infinity'::timestamp_ns, 'for': interval 1 day} s"""
    rows = by_duckdb(disk, f"select {nested} union all select null, null, null, null").table("t.parquet")[1]
    assert rows == [
        (
            '["NaN","-Infinity",1.5,null]',
            '[[1,["12345-01-01"]],[2,null]]',
            "24:00:00",
            '{"at":"2024-01-01T00:00:00.123456789","end":"infinity","for":"1 days 00:00:00"}',
        ),
        (None,) * 4,
    ]


class Keys(encryption.KmsClient):
    def wrap_key(self, key_bytes, master_key_identifier):
        return base64.b64encode(key_bytes)


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_an_encrypted_file_is_called_so(disk, plaintext_footer):
    settings = encryption.EncryptionConfiguration("f", column_keys={"c": ["n"]}, plaintext_footer=plaintext_footer)
    keys = encryption.CryptoFactory(lambda _: Keys()).file_encryption_properties(
        encryption.KmsConnectionConfig(), settings
    )
    with pytest.raises(ConfigError, match="is encrypted"):
        disk.write("t.parquet", written({"n": [1]}, encryption_properties=keys)).table("t.parquet")


def test_bc_dates_pass_through_duckdb(disk, database):
    days = "('0044-03-15 (BC)'), ('0044-03-15'), ('infinity')"
    moment = "d::date + time '10:00:00.25'"
    by_duckdb(disk, f"select d::date d, {moment} m, timezone('UTC', {moment}) z from (values {days}) t(d)")
    middle, target = database("duckdb"), database("postgres")
    assert tieout.copy(disk.url, "t.parquet", middle.url, "t", key="d").published
    assert middle.rows("select min(d)::text, min(m)::text from t") == [
        ("0044-03-15 (BC)", "0044-03-15 (BC) 10:00:00.25")
    ]
    assert tieout.copy(middle.url, "t", target.url, "t").published
    assert target.rows("select min(d)::text, min(z at time zone 'UTC')::text from t") == [
        ("0044-03-15 BC", "0044-03-15 10:00:00.25 BC")
    ]
