from decimal import Decimal

import pytest

KEYED = "id int primary key, v "


def rows(*values):
    return "values " + ", ".join(f"({number}, {value})" for number, value in enumerate(values))


@pytest.mark.parametrize(
    ("declared", "before", "after", "kind", "summary"),
    [
        ("timestamp", ["'2024-05-01 17:00'", "'2024-05-01 08:10:00.5'"], ["'2024-05-02'", "'2024-05-01 15:10:00.5'"], "time_shift", "shifted by +7 h"),
        ("date", ["'2024-03-01'"], ["'2024-02-29'"], "time_shift", "shifted by -1 d"),
        ("time", ["'08:00'"], ["'13:45'"], "time_shift", "shifted by +345 min"),
        ("timestamp", ["'2024-05-01 08:00:00.75'"], ["'2024-05-01 08:00:00'"], "truncated", "cut to whole seconds"),
        ("timestamp", ["'2024-05-01 08:00:00.1236'"], ["'2024-05-01 08:00:00.124'"], "rounded", "rounded to whole milliseconds"),
        ("date", ["'2024-03-04'"], ["'2024-04-03'"], "day_month", "day and month swapped"),
        ("decimal(9,3)", ["6.945", "-6.996"], ["6.95", "-7"], "rounded", "rounded from 3 to 2 places"),
        ("decimal(9,3)", ["6.949", "1.111"], ["6.94", "1.11"], "truncated", "cut from 3 to 2 places"),
        ("bigint", ["9007199254740993"], ["9007199254740992"], "rounded", "rounded to a double-precision float"),
        ("decimal(9,2)", ["1.25", "30", "7"], ["125", "3000", "700"], "scaled", "decimal point moved"),
        ("int", ["5"], ["-5"], "sign", "sign flipped"),
        ("int", ["null"], ["0"], "null_replaced", "NULL became '0'"),
        ("text", ["null"], ["''"], "null_replaced", "NULL became empty text"),
        ("text", ["''"], ["null"], "became_null", "empty text became NULL"),
        ("text", ["repeat('é', 300)"], ["repeat('é', 255)"], "truncated", "cut at 255 characters"),
        ("text", ["'5€'"], ["'5â‚¬'"], "encoding", "UTF-8 read as Latin-1"),
        ("text", ["'a🙂b'"], ["'a????b'"], "encoding", "characters outside the target's character set became '?'"),
        ("text", ["'ab '"], ["'ab'"], "whitespace", "blanks added or dropped at the ends"),
        ("text", ["'Pear'"], ["'PEAR'"], "case", "letter case changed"),
        ("text", ["'007'"], ["'7'"], "leading_zeros", "leading zeros dropped"),
        ("blob", ["'abcd'"], ["'ab'"], "truncated", "cut at 2 bytes"),
    ],
)  # fmt: skip
def test_a_known_change_is_named(compared, declared, before, after, kind, summary):
    record = compared(KEYED + declared, rows(*before), rows(*after))
    assert [(c.kind, c.column, c.rows, c.summary) for c in record.causes] == [(kind, "v", len(before), summary)]
    assert record.rows.unexplained == 0


@pytest.mark.parametrize(
    ("declared", "before", "after"),
    [
        ("decimal(9,2)", "10.01", "10.00"),
        ("decimal(9,2)", "10.11", "10.10"),
        ("decimal(9,2)", "20.25", "20.26"),
        ("text", "'red'", "'wine'"),
        ("timestamp", "'2024-05-01 08:00'", "'2024-05-01 08:07:11'"),
        ("double", "'nan'", "1"),
    ],
)
def test_an_edit_gets_no_cause(compared, declared, before, after):
    record = compared(KEYED + declared, rows(before), rows(after))
    assert (record.causes, record.rows.unexplained) == ([], 1)


def test_a_cause_counts_only_the_rows_that_it_fits(compared):
    record = compared(KEYED + "text", rows("'café'", "'a'", "'b'"), rows("'cafÃ©'", "'x'", "'y'"))
    assert ([(cause.kind, cause.rows) for cause in record.causes], record.rows.unexplained) == ([("encoding", 1)], 2)


@pytest.mark.parametrize(
    ("kept", "summaries"),
    [
        ("i % 30 <> 13", ["the missing rows all have v on 2024-03-14"]),
        ("i <= 90000", ["the missing rows all have id above 90,000, the target's last"]),
        ("i % 7 > 0", []),
    ],
)
def test_missing_rows_are_placed(compared, kept, summaries):
    table = "select i, date '2024-03-01' + (i % 30)::int from range(100000) n(i)"
    record = compared(KEYED + "date", table, f"{table} where {kept}")
    assert [cause.summary for cause in record.causes] == summaries
    assert record.rows.unexplained == (0 if summaries else record.rows.missing)


def test_the_bridge_adds_up_to_the_gap(compared):
    before, after = "values (1, 100.10), (2, 20.00), (3, null)", "values (2, 20.01), (3, 1.00), (4, 7.00)"
    record = compared(KEYED + "decimal(9,2)", before, after)
    (bridge,), (total,) = record.bridges, [check for check in record.checks if check.name == "amount_total"]
    assert (bridge.gap, bridge.missing, bridge.extra, bridge.changed) == ("-92.09", "-100.10", "7.00", "1.01")
    assert Decimal(total.target) - Decimal(total.source) == Decimal(bridge.gap)


def test_with_no_key_the_agreeing_columns_show_what_changed(compared):
    record = compared("name text, v decimal(6,3)", "values ('a', 6.945), ('b', 1)", "values ('a', 6.95), ('b', 1)")
    assert (record.rows.missing, record.rows.extra, record.rows.changed, record.rows.unexplained) == (1, 1, 0, 0)
    assert [(cause.kind, cause.column) for cause in record.causes] == [("rounded", "v")]
