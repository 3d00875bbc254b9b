"""Every version must open a history store of the first format, and lose nothing in it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tieout.history import History
from tieout.history.record_format import encode

DUMP = Path(__file__).parents[1] / "fixtures" / "first_history.sql"


def assert_holds(found, stored, place):
    """A later version may add fields, and may not drop or change one."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_holds(found[name], value, f"{place}.{name}")
    elif isinstance(stored, list):
        for one, value in zip(found, stored, strict=True):
            assert_holds(one, value, place)
    else:
        assert found == stored, place


def in_first_names(record):
    """The second format renamed these fields of a staging."""
    if staging := record["staging"]:
        to = staging["destination"]
        to["options"] = (to["file"] or {}) | ({"partition": to["partition"]} if to["partition"] else {})
        staging["position"] = staging["state"]
        staging["parts"] = [staged | {"table": staged["name"]} for staged in staging["tables"]]
    return record


def test_the_first_format_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "history.db")) as connection:
        connection.executescript(DUMP.read_text())
        stored = dict(connection.execute("select id, record from tieout_runs"))
    history = History(f"sqlite:///{tmp_path}/history.db")
    assert {record.id for record in history.runs()} == stored.keys()
    for run_id, text in stored.items():
        assert_holds(in_first_names(json.loads(encode(history.get(run_id)))), json.loads(text), run_id)
    assert [(run.pipeline, run.verdict, run.published) for run in reversed(history.summaries())] == [
        ("passes", "pass", True),
        ("increments", "pass", True),
        ("fails", "warn", True),
        ("errs", "error", False),
        ("fails", "fail", False),
    ]
    assert history.last_published("passes", None).amount_totals == {"amount": "8.445"}
    assert {incident.pipeline for incident in history.alerts.incidents()} == {"fails", "errs"}
    assert [mute.pipeline for mute in history.mutes()] == ["errs"]
    assert history.undelivered_alerts() == []
