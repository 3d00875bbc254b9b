"""Small tables on which tools in this field give wrong answers. The first engine named is the source."""

import json
import tomllib
from pathlib import Path

import psycopg
import pytest
from support.databases import ENGINES

import tieout


def cases(*names):
    found = tomllib.loads("\n".join(Path(__file__).with_name(name).read_text() for name in names))
    return pytest.mark.parametrize("case", found.values(), ids=found)


def ends(case, database):
    return [database(name.split(".")[0], sql) for name, sql in case.items() if name.split(".")[0] in ENGINES]


def printed(target, query):
    """As the server prints it, with ~ for NULL."""
    if target.engine == "postgres":
        with psycopg.connect(target.url) as connection:
            result = connection.execute(query).pgresult
        rows = [[result.get_value(row, place) for place in range(result.nfields)] for row in range(result.ntuples)]
        return ["|".join("~" if cell is None else cell.decode() for cell in row) for row in rows]
    return ["|".join("~" if cell is None else str(cell) for cell in row) for row in target.rows(query)]


@cases("compare.toml", "types_compare.toml")
def test_compare(case, database):
    source, target = ends(case, database)
    record = tieout.compare(source.url, "t", target.url, "t", case.get("key", ["id"]) or None)
    assert record.ties_out == ("rows" not in case and "exit" not in case)
    if "exit" not in case:
        counts = {kind: count for kind in ("missing", "extra", "changed") if (count := getattr(record.rows, kind))}
        assert counts == case.get("rows", {})
    if "cause" in case:
        assert case["cause"] in [cause.kind for cause in record.causes]


@cases("copy.toml", "types_copy.toml")
def test_copy(case, database):
    source, target = ends(case, database)
    record = tieout.copy(source.url, "t", target.url, "t", case.get("key"), case.get("mode", "replace"))
    assert (record.verdict == "fail") == ("refused" in case)
    assert all(word in json.dumps(record.as_dict()) for word in case.get("refused", []))
    assert printed(target, case["read"]) == case["want"]
    assert not target.staging_tables()


def test_the_period_columns_of_a_versioned_target_are_named(database):
    table = """create table t(id int primary key, since timestamp(6) as row start, until timestamp(6) as row end,
      period for system_time(since, until)) with system versioning"""
    source, target = database("mysql", f"{table}; insert into t(id) values (1)"), database("mysql", table)
    with pytest.raises(tieout.TieoutError, match="period columns itself: since, until"):
        tieout.copy(source.url, "t", target.url, "t")
    assert tieout.copy(source.url, "t", target.url, "t", ignore="since,until").published
    assert tieout.copy(source.url, "t", target.url, "t", ignore="since,until").published
    assert target.rows("select id from t") == [(1,)]
