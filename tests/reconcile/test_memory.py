"""What is held in memory at once does not grow with the table, whatever its shape."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tieout.config.address import from_url
from tieout.engines import connect
from tieout.engines.batches import BATCH_BYTES
from tieout.engines.checksums import HASH, hashes
from tieout.model.selection import Selection
from tieout.reconcile import buckets

SCHEMA = pa.schema([("key", pa.string()), ("nth", pa.int64()), ("hash", HASH)])


@pytest.fixture
def small_buckets(monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 2000)
    monkeypatch.setattr(buckets, "_SORTED_BYTES", 2000)


def batches(counts, length):
    rows = sorted(((str(key), nth) for key, count in enumerate(counts) for nth in range(count)), key=lambda row: row[1])
    for start in range(0, len(rows), length):
        keys, numbers = map(pa.array, zip(*rows[start : start + length], strict=True))
        yield pa.record_batch([keys, numbers, hashes([keys])], schema=SCHEMA)


@settings(max_examples=30)
@given(counts=st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 50, 300])] * 2), max_size=8), guess=st.integers(0, 50_000))
def test_buckets_are_small_and_the_nth_rows_of_a_key_meet(small_buckets, counts, guess):
    sides = [batches([both[side] for both in counts], length) for side, length in ((0, 7), (1, 11))]
    seen, met = Counter(), 0
    for bucket in buckets.bucketed(sides, [SCHEMA] * 2, guess):
        left, right = ({(row["key"], row["nth"]) for row in rows.to_pylist()} for rows in bucket.sides)
        assert max(len(left), len(right)) <= 40
        seen.update([*left, *right])
        met += len(left & right)
    assert (met, seen.total()) == (sum(map(min, counts)), sum(map(sum, counts)))


def test_counts_and_causes_hold_when_one_row_fills_many_buckets(small_buckets, compared):
    rows = "select 1 from range({}) union all select 2 from range(100)"
    record = compared("v int", rows.format(500), rows.format(9000))
    assert (record.rows.missing, record.rows.extra) == (0, 8500)
    assert [(cause.kind, cause.rows) for cause in record.causes] == [("duplicated", 8500)]
    assert [(one.source, one.target) for one in record.checks if one.name == "duplicates"] == [("598", "9098")]


@pytest.mark.parametrize("engine", ["sqlite", "mysql"])
def test_large_values_after_small_ones_come_a_few_at_a_time(database, engine):
    large = {"sqlite": "printf('%.500000c', 'x')", "mysql": "repeat('x', 500000)"}[engine]
    numbers = "with recursive g(i) as (select 1 union all select i + 1 from g where i < 400)"
    query = f"{numbers} select case when i > 340 then {large} else 'x' end as v from g"
    with closing(connect(from_url(database(engine).url, Path()))) as opened:
        sizes = [batch.nbytes for batch in opened.source(Selection(query=query)).read(["v"])]
    assert sum(sizes) > 30_000_000 and max(sizes) < 2.5 * BATCH_BYTES
