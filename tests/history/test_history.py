import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from support.records import DAY, failing, passing
from support.servers import free_port

from tieout.errors import ConfigError, TieoutError, TransientError
from tieout.history import History, Mute, tables
from tieout.history.alerts import Alert, Incident
from tieout.history.database import MIGRATIONS, Database
from tieout.model.check import Check
from tieout.model.record import now


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def url(request, database):
    return database(request.param).url


@pytest.fixture
def history(url):
    return History(url)


def test_a_record_comes_back_as_it_was_stored(history):
    record = failing(value="6.945 😀 \x00 '%s' " + "x" * 100_000, part="ថ្ងៃ", tags=("finance",))
    record = replace(record, started_at=datetime(2024, 5, 2, 8, 0, 0, 123456, ZoneInfo("Asia/Phnom_Penh")))
    history.add(record)
    assert history.get(record.id) == record
    (summary,) = history.summaries()
    assert summary.started_at == datetime(2024, 5, 2, 1, 0, 0, 123456, UTC)
    assert (summary.part, summary.day, summary.verdict, summary.published) == ("ថ្ងៃ", DAY, "fail", False)
    assert (summary.source_rows, summary.target_rows, summary.seconds) == (1000, 998, 9)
    assert (summary.amount_totals, summary.null_rates) == ({"bonus_percent": "5210.125"}, {"team": 0.05})
    with pytest.raises(ConfigError, match="no run 'other'"):
        history.get("other")


def test_runs_are_filtered_newest_first_and_pruned(history):
    first, second, third = (passing(hour=hour, part=part) for hour, part in ((1, "a"), (2, "b"), (3, "a")))
    other = passing("Orders", hour=4, dag_id="nightly", dag_run_id="run-1")
    for record in (second, other, first, third):
        history.add(record)
    assert history.runs("orders") == [third, second, first]
    assert history.runs("orders", "a", limit=1) == [third]
    assert [run.id for run in history.summaries(since=second.started_at, until=third.started_at)] == [second.id]
    assert history.of_dag_run("nightly", "run-1") == [other]
    assert (history.last_published("orders", "a").id, history.last_published("orders", None)) == (third.id, None)
    assert history.prune(before=second.started_at) == [first.id]
    assert history.runs() == [other, third, second]


def test_parallel_editors_lose_nothing_and_a_failed_edit_saves_nothing(history, url):
    history.add(record := passing(checks=[]))

    def append(number):
        check = Check("sql", part=str(number), status="fail")
        History(url).update(record.id, lambda stored: replace(stored, checks=[*stored.checks, check]))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(append, range(18)))
    with pytest.raises(KeyError):
        history.update(record.id, lambda stored: replace(stored, checks={}["absent"]))
    assert sorted(int(check.part) for check in history.get(record.id).checks) == list(range(18))
    assert history.summaries()[0].verdict == "fail"


def test_processes_that_start_together_migrate_once_and_later_ones_skip_alembic(url):
    script = (
        "import sys; from tieout.history import History; from tieout.model.record import RunRecord\n"
        "print(flush=True); input(); History(sys.argv[1]).add(RunRecord(sys.argv[2])); print('alembic' in sys.modules)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script, url, str(n)], **pipes) for n in range(4)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda process: process.communicate("\n")[0].strip(), processes))
    assert sorted(answers) == ["False", "False", "False", "True"]
    assert len(History(url).runs()) == 4


def test_the_migrations_give_the_tables_that_the_code_uses(url):
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == tables.REVISION
    with Database(url).transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": tables.version.name})
        assert compare_metadata(context, tables.metadata) == []


@pytest.mark.parametrize("dropped", [("extent", "suites"), ("suites",)], ids=["first tables", "upgrade cut short"])
def test_an_older_store_is_upgraded_and_its_runs_keep_their_extent(url, dropped):
    History(url).add(failing(windowed=True, data_docs={"rules": "page"}))
    before = History(url).summaries()
    with Database(url).transaction() as connection:
        connection.execute(sa.update(tables.runs).values(extent=None))
        connection.execute(sa.update(tables.version).values(version_num="0001"))
        for column in dropped:
            connection.exec_driver_sql(f"ALTER TABLE tieout_runs DROP COLUMN {column}")
    (upgraded := History(url)).add(passing())
    assert upgraded.summaries("employees") == before
    assert (before[0].extent.rows, upgraded.days_with_suites()) == ("period", [("employees", DAY)])


def test_a_store_from_a_newer_version_is_refused(url):
    with Database(url).transaction() as connection:
        connection.execute(sa.update(tables.version).values(version_num="9999"))
    with pytest.raises(TieoutError, match="written by a newer Tieout"):
        History(url).runs()


def test_of_many_deciders_one_raises_the_alert_and_one_sends_it(history):
    def decide(number):
        with history.alerts.edit() as state:
            if not state.incidents:
                incident = Incident("slack", "failure", "orders", None, "why", None, str(number), now(), now())
                state.incidents[incident.id] = incident
                state.alerts.append(Alert(str(number), "slack", "failure", "orders", "❌ title", "{}", now()))
        return history.alerts.claim("slack", lease=timedelta(minutes=1))

    with ThreadPoolExecutor(6) as pool:
        (alert,) = filter(None, pool.map(decide, range(6)))
    assert [one.title for one in history.undelivered_alerts()] == ["❌ title"]
    history.alerts.delivered(alert, "thread-1")
    history.prune(before=now())
    assert (history.undelivered_alerts(), history.alerts.thread(alert.id)) == ([], "thread-1")


def test_a_new_mute_replaces_the_old_one(history):
    for hours in (1, 2):
        history.alerts.mute(mute := Mute("orders", now() + timedelta(hours=hours), "known", "dba", now()))
    assert history.mutes() == [mute]


def test_the_file_and_its_folder_are_private(tmp_path):
    file = tmp_path / "50% of ?state" / "history.db"
    history = History(f"sqlite:///{file}")
    history.add(passing())
    assert history.is_local
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT verdict FROM tieout_runs").fetchall() == [("pass",)]


@pytest.mark.parametrize(
    "scheme", ["postgres", "postgresql", "postgresql+psycopg", "mysql", "mariadb", "mariadb+pymysql"]
)
def test_a_server_that_is_down_is_a_transient_error_without_the_password(scheme):
    history = History(f"{scheme}://tieout:p%40ss-secret@127.0.0.1:{free_port()}/history")
    with pytest.raises(TransientError, match="refused") as caught:
        history.runs()
    assert "secret" not in str(caught.value) and not history.is_local


@pytest.mark.parametrize("text", ["nosuch://u:secret@127.0.0.1/db", "u:secret@127.0.0.1/db", "sqlite://"])
def test_a_wrong_url_is_explained_without_the_password(text):
    with pytest.raises(ConfigError) as caught:
        History(text).runs()
    assert "secret" not in str(caught.value)
