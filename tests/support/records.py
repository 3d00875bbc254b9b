"""Made-up run records, for testing pages without a database."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

from tieout.model.check import Check, judge
from tieout.model.period import Period
from tieout.model.record import RECONCILE, Bridge, Cause, Rows, RunRecord, Sample, new_run_id

DAY = date(2024, 5, 1)


def passing(pipeline="orders", day=DAY, rows=1000, hour=1, **changes):
    """A run of the night after `day`."""
    started = datetime.combine(day + timedelta(days=1), time(hour), UTC)
    checks = [
        Check("schema", summary="5 columns"),
        Check("row_count", source=str(rows), target=str(rows)),
        Check("null_rate", "team", source=f"{rows // 20}/{rows}", target=f"{rows // 20}/{rows}"),
        Check("amount_total", "amount", source=f"{rows * 31}.50", target=f"{rows * 31}.50"),
        Check("rows", source=str(rows), target=str(rows), summary="every value agrees"),
    ]
    record = RunRecord(
        f"{pipeline}-{started:%Y%m%d}-{new_run_id(pipeline)[-8:]}",
        pipeline,
        mode="replace",
        source=f"erp: {pipeline}",
        target=f"reporting: {pipeline}",
        day=day,
        period=Period.day(day, "UTC"),
        started_at=started,
        finished_at=started + timedelta(seconds=9),
        seconds={"stage": 6.2, "reconcile": 1.9, "publish": 0.9},
        key=("id",),
        rows=Rows(rows, rows, 0, 0, 0),
        checks=[judge(check) for check in checks],
        covered=["every value of 5 columns"],
        done=[RECONCILE],
        sql={"source": f"SELECT * FROM {pipeline}"},
        published=True,
    )
    return replace(record, **changes)


def failing(pipeline="employees", day=DAY, column="bonus_percent", value="6.945", **changes):
    """Two rows were lost, and a column was rounded."""
    samples = [
        Sample("changed", {"id": "4711"}, {column: value}, {column: "6.95"}),
        Sample("missing", {"id": "4712"}, {"id": "4712", "name": "Row 4712", "team": None, column: value}, {}),
    ]
    checks = [
        Check("row_count", source="1000", target="998"),
        Check("amount_total", column, source="5210.125", target="5198.48"),
        Check("null_rate", "team", source="50/1000", target="50/998"),
        Check("rows", source="1000", target="998", faults=452, summary="2 missing, 450 changed"),
    ]
    found = {
        "rows": Rows(1000, 998, 2, 0, 450, by_column={column: 450}, samples=samples),
        "checks": [judge(check) for check in checks],
        "causes": [Cause("rounded", column, 450, "rounded from 3 to 2 places", f"{value} became 6.95")],
        "bridges": [Bridge(column, "-11.645", "-13.895", "0", "2.250")],
        "published": False,
    }
    return replace(passing(pipeline, day), **(found | changes))
