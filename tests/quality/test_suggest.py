import json
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from tieout.cli import app
from tieout.errors import ConfigError
from tieout.model.record import now

TODAY = now().date()
CUSTOMERS = "create table customers (id integer primary key); insert into customers values (1), (2), (3);"
TABLE = """
create table t (id integer primary key, customer_id integer, invoice_no varchar(20), state varchar(9), email varchar(40),
    tier varchar(20), amount decimal(18, 2), note varchar(40), placed timestamp, due date,
    foreign key (customer_id) references customers (id));
"""


def rows(numbers, **changed):
    def row(n):
        day = TODAY - timedelta(days=max(0, 30 - n // 2))
        values = {
            "id": n, "customer_id": 1 + n % 3, "invoice_no": f"INV-{n + 940}", "state": ("open", "paid")[n % 2],
            "email": f"p{n}@example.com", "tier": f"private-{'ab'[n % 2]}", "amount": n * 7.25,
            "note": f"note {n} of {n % 7}" if n % 5 else None, "placed": f"{day} 08:00:00",
            "due": str(day + timedelta(days=40)),
        } | changed  # fmt: skip
        return f"({', '.join('null' if value is None else repr(value) for value in values.values())})"

    return f"insert into t values {', '.join(map(row, numbers))};"


@pytest.fixture
def suggest(folder, monkeypatch):
    monkeypatch.setenv("TIEOUT_PROJECT", str(folder.root))
    return lambda *words: CliRunner().invoke(app, ["suggest", "t", *words], catch_exceptions=False).stdout


def unmet(record):
    return {
        (check.summary.partition(",")[0], check.status)
        for check in record.checks
        if check.name == "expectation" and check.status != "pass"
    }


@pytest.mark.parametrize(
    ("reading", "writing"), [("mysql", "postgres"), ("postgres", "mysql"), ("sqlite", "sqlite"), ("duckdb", "duckdb")]
)
def test_a_draft_passes_on_ordinary_rows_and_catches_odd_ones(folder, database, suggest, reading, writing):
    source, target = database(reading, CUSTOMERS + TABLE + rows(range(1, 61))), database(writing, CUSTOMERS)
    folder.pipeline(source, target, expectations=["t"], reconcile={"mask": ["tier"]})
    printed = suggest()
    text = (folder.root / "expectations" / "t.json").read_text()
    assert "private-" not in text + printed
    assert all(
        "because" in one["description"] or "room" in one["description"] for one in json.loads(text)["expectations"]
    )
    assert ("run on a copy of one table" in printed) == (writing == "duckdb")
    assert unmet(folder.run()) == set()
    source.sql(rows(range(61, 130)))
    assert unmet(folder.run()) == set()

    source.sql("insert into customers values (4)")
    source.sql(rows([130], customer_id=4, invoice_no="INV-999", state="lost", email="none", tier=None, amount=-1))
    source.sql(rows([131], invoice_no="17", amount=99999, due="1970-01-01"))
    source.sql(f"update t set placed = '{TODAY - timedelta(days=9)} 08:00:00'")
    record = folder.run()
    assert unmet(record) == {
        ("invoice_no is unique", "fail"),
        ("invoice_no has the form A-9 (A and a are letters", "fail"),
        ("state is one of 2 known values", "fail"),
        ("email looks like an email address", "fail"),
        ("tier is never NULL", "fail"),
        ("amount is from 0 to 2", "fail"),
        (f"due is in {(TODAY + timedelta(days=10)).year - 10} or later", "fail"),
        ("placed has a value from the last 5 days", "warn"),
        *[("each customer_id is in customers", "warn")] * (writing != "duckdb"),
    }
    assert next(check.faults for check in record.checks if check.summary.startswith("amount is from")) == 2


def test_it_overwrites_nothing_and_follows_renames_and_windows(folder, database, suggest):
    source = database("sqlite", CUSTOMERS + TABLE + rows(range(1, 61)))
    renamed = {"rename": {"state": "status"}}
    folder.pipeline(source, database("sqlite"), source_has=renamed, window={"column": "placed"}, expectations=["t.v2"])
    folder.write("expectations/t.json", "mine")
    with pytest.raises(ConfigError, match=r"t\.json exists, and is left as it is"):
        suggest()
    with pytest.raises(ConfigError, match="is not a name"):
        suggest("--suite", "../t")
    printed = suggest("--suite", "t.v2")
    assert "from 60 rows" in printed
    assert "status is one of 2 known values" in printed
    assert "customer_id refers to customers, which is not checked" in printed
    assert (folder.root / "expectations" / "t.json").read_text() == "mine"
    assert [unmet(folder.run(date=TODAY - timedelta(days=back))) for back in (1, 99)] == [set(), set()]


def test_an_empty_source_with_no_key_gives_no_suite(folder, database, suggest):
    folder.pipeline(database("sqlite", "create table t (a text)"), database("sqlite"))
    with pytest.raises(ConfigError, match="too few rows"):
        suggest()
    assert not (folder.root / "expectations").exists()


def test_a_later_hops_mask_holds_and_a_rule_says_when_it_sees_one_run_only(folder, database, suggest):
    hop = {"target": {"connection": database("sqlite").url, "table": "t"}, "reconcile": {"mask": ["tier"]}}
    source = database("sqlite", CUSTOMERS + TABLE + rows(range(1, 61)))
    folder.pipeline(source, database("sqlite"), window="placed", then=hop)
    assert "invoice_no is unique among each run's rows" in suggest()
    assert "private-" not in (folder.root / "expectations" / "t.json").read_text()


def test_a_targets_collation_does_not_let_other_spellings_pass(folder, database, suggest):
    source = database("sqlite", CUSTOMERS + TABLE + rows(range(1, 61)))
    target = database("mysql", CUSTOMERS + TABLE.strip(";\n") + " character set latin1 collate latin1_swedish_ci")
    folder.pipeline(source, target, expectations=["t"])
    assert "each customer_id is in customers" in suggest()
    assert unmet(folder.run()) == set()
    source.sql(rows([61], state="OPEN", invoice_no="inv-1") + rows([62], state="paid "))
    examples = {check.column: check.example for check in folder.run().checks if check.status == "fail"}
    assert examples == {"state": 'OPEN, "paid "', "invoice_no": "inv-1"}
