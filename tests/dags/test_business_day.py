"""Which day a DAG run covers, and Airflow's templates in a pipeline's settings."""

from datetime import date

import pytest

from tieout.errors import ConfigError

EVENTS = "create table t(id int primary key, day date); insert into t values (1, '2024-05-01')"
OWN = """
from airflow.sdk import DAG
from tieout.airflow import reconcile

def check(name, source={}, **settings):
    with DAG(name, schedule="@daily") as dag:
        reconcile(name, source={"connection": "erp", "table": "t", **source},
                  target={"connection": "copy", "table": "t", **source}, **settings)
    globals()[name] = dag

check("windowed", window="day")
check("day_before", window="day", day="{{ macros.ds_add(ds, -1) }}")
check("templated", {"where": "day = '{{ ds }}' and '{{ day }}' > '' and '{{1,2}}' > '' and {{ds_nodash|int}} > 0"})
check("misspelt", {"where": "day = '{{ macros.ds_ad(ds, 1) }}'"})
"""


def test_reconcile_checks_the_day_that_the_load_before_it_wrote(airflow, folder, database):
    source, target = database("sqlite", EVENTS + ", (2, '2024-05-02')"), database("sqlite", EVENTS)
    airflow.connect(erp=source.url, copy=target.url)
    folder.write("dags/own.py", OWN)
    states = airflow.script("""
from datetime import UTC, datetime
may = datetime(2024, 5, 2, tzinfo=UTC)
result = {name: run(name, logical_date=may)["state"] for name in ("windowed", "day_before", "templated", "misspelt")}
result["future"] = run("windowed", run_conf={"date": "2999-01-01"})["state"]
""")
    assert states == dict.fromkeys(states, "failed") | {"day_before": "success"}
    days = {name: folder.history.runs(name)[-1].day for name in ("windowed", "day_before", "templated")}
    assert days == {"windowed": date(2024, 5, 2), "day_before": date(2024, 5, 1), "templated": date(2024, 5, 2)}
    assert folder.history.runs("templated")[0].rows.missing == 1
    assert "Airflow cannot fill in {{ macros.ds_ad(ds, 1) }}" in airflow.log
    assert "The business day 2999-01-01 has not begun" in airflow.log.partition("2999")[2]


def test_the_command_refuses_a_day_in_the_future(folder, database):
    folder.pipeline(database("sqlite", EVENTS), database("sqlite"), window="day")
    with pytest.raises(ConfigError, match="2999-01-01 has not begun"):
        folder.run(date="2999-01-01")
