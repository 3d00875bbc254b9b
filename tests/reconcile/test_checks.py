import json

import pytest
from support.projects import failed

from tieout.errors import TieoutError
from tieout.reconcile import buckets

COLUMNS = "id int, freight decimal(9,2), day date"
BEFORE = "values (1, 100.00, '2024-05-01'), (2, 100.00, '2024-05-02')"
CENT_MORE = "values (1, 100.01, '2024-05-01'), (2, 100.00, '2024-05-02')"


@pytest.mark.parametrize(
    ("tolerance", "verdict", "failures"),
    [
        ({}, "fail", {"amount_total", "rows"}),
        ({"amount_total": {"freight": "0.50"}}, "fail", {"rows"}),
        ({"rows": {"freight": "0.01"}}, "fail", {"amount_total"}),
        ({"amount_total": "0.01", "rows": {"freight": "0.01"}}, "pass", set()),
        ({"amount_total": "0.005%", "rows": "50%"}, "pass", set()),
        ({"amount_total": "0.004%", "rows": 1}, "fail", {"amount_total"}),
        ({"amount_total": {"warn": 0, "fail": 1}, "rows": 1}, "warn", set()),
        ({"amount_total": 1, "rows": {"freight": {"warn": 0, "fail": 1}}}, "warn", set()),
    ],
)
def test_each_tolerance_covers_its_own_check_and_the_difference_is_still_counted(
    compared, tolerance, verdict, failures
):
    record = compared(COLUMNS, BEFORE, CENT_MORE, key="id", reconcile={"tolerance": tolerance})
    assert (record.verdict, {name for name, _ in failed(record)}, record.rows.changed) == (verdict, failures, 1)


def test_a_tolerance_that_would_apply_to_nothing_is_a_mistake(compared):
    with pytest.raises(TieoutError, match="no column 'frieght'. Did you mean 'freight'"):
        compared(COLUMNS, BEFORE, BEFORE, key="id", reconcile={"tolerance": {"amount_total": {"frieght": 1}}})


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgres", "mysql"])
def test_a_cent_shows_in_a_total_that_no_float_could_hold(compared, engine):
    declared = "decimal_blob" if engine == "sqlite" else "decimal(30,2)"
    rows = "values (1, '123456789012345678.{}'), (2, 0.10), (3, 0.20)"
    record = compared(
        f"id int primary key, v {declared}", rows.format(11), rows.format(12), engine, reconcile={"rows": False}
    )
    (total,) = (check for check in record.checks if check.name == "amount_total")
    assert (total.source, total.target, total.status) == ("123456789012345678.41", "123456789012345678.42", "fail")
    assert record.rows.changed is None
    assert "the row comparison (switched off)" in record.left_out


def test_nan_and_infinities_are_values_like_any_other(compared):
    rows = "values (1, 'nan', 'infinity'), (2, 'infinity', '-infinity'), (3, 1e308, '2024-05-01')"
    assert compared("id int, v float8, at timestamp", rows, rows, "postgres", key="id").verdict == "pass"


def test_groups_show_what_totals_hide(compared):
    moved = "values (1, 101.00, '2024-05-01'), (2, 99.00, '2024-05-02')"
    record = compared(COLUMNS, BEFORE, moved, key="id", reconcile={"rows": False, "group_by": {"day": "day"}})
    assert [(c.group, c.target) for c in record.checks if c.status == "fail"] == [
        ("day is 2024-05-01", "101.00"),
        ("day is 2024-05-02", "99.00"),
    ]


def test_duplicates_that_the_source_has_too_are_a_warning(compared):
    rows = "values (1, 1, null), (1, 2, null)"
    record = compared(COLUMNS, rows, rows, key="id")
    assert (record.verdict, [c.name for c in record.checks if c.status == "warn"]) == ("warn", ["duplicates"])


def test_ignored_columns_are_left_out_and_said_to_be(compared):
    record = compared(COLUMNS, BEFORE, CENT_MORE, ignore="freight")
    assert (record.verdict, record.left_out) == ("pass", ["freight (ignored)"])


def test_masked_values_are_compared_but_never_kept(compared):
    before, after = (
        "values ('k-secret', 'secret ', 777.01), ('x-secret', '', 1)",
        "values ('k-secret', 'secret', 777.02)",
    )
    record = compared("k text primary key, v text, n decimal(9,2)", before, after, reconcile={"mask": "k, v, n"})
    assert record.rows.by_column == {"v": 1, "n": 1}
    assert not {"secret", "777.0"} & {word for word in ("secret", "777.0") if word in json.dumps(record.as_dict())}


def test_counts_hold_when_rows_are_spread_over_many_buckets(compared, monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 20_000)
    before = "select i, i % 100, null from range(30000) n(i)"
    after = "select i, i % 100 + (i % 3 = 0)::int, null from range(1000, 30500) n(i) union all from (values (29999, 99, null))"
    record = compared(COLUMNS, before, after, key="id", reconcile={"samples": 6})
    assert (record.rows.missing, record.rows.extra, record.rows.changed) == (1000, 501, 9666)
    assert [sample.kind for sample in record.rows.samples] == ["changed"] * 2 + ["extra"] * 2 + ["missing"] * 2
    assert [(c.source, c.target) for c in record.checks if c.name == "duplicates"] == [("0", "1")]
