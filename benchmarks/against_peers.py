"""TPC-H orders from MariaDB to PostgreSQL, beside the best other tools."""

import json
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.bench import TIEOUT, Bench, Task, Timing, heading, row, tool

ROWS, KEY = 1_500_000, "o_orderkey"
PEERS = Path(__file__).with_name("peers")


def run(bench: Bench) -> None:
    bench.load_orders()
    heading("Job", "Tieout", "Peer", "Peer's time", "Ratio")
    _copy(bench)
    _compare(bench)
    _figures(bench)


def _line(job: str, ours: Timing, peers: dict[str, Timing]) -> None:
    for name, timing in peers.items():
        row(job, ours, name, timing, f"{timing.seconds / ours.seconds:.1f}x")


def _holds_all(bench: Bench, table: str) -> bool:
    return bool(bench.postgres.rows(f"select count(*) from {table}") == [(ROWS,)])


def _copy(bench: Bench) -> None:
    source, target = bench.mysql.url, bench.postgres.url
    tasks = {
        "tieout": Task([TIEOUT, "copy", source, "orders", target, "orders"], before=bench.drop("orders")),
    }
    for name, tuning in (("dlt", []), ("dlt tuned", ["tuned"])):
        tasks[f"{name}, unverified"] = Task(
            [tool("dlt"), PEERS / "dlt_copy.py", source, "orders", target, *tuning],
            before=lambda: bench.postgres.sql("drop schema if exists dlt_copy cascade"),
            proof=lambda _: _holds_all(bench, "dlt_copy.orders"),
        )
    if shutil.which("pgloader"):
        (bench.folder / "orders.load").write_text(
            f"LOAD DATABASE FROM {source} INTO {target} INCLUDING ONLY TABLE NAMES MATCHING 'orders';"
        )
        schema = source.rpartition("/")[2]
        tasks["pgloader, unverified"] = Task(
            ["pgloader", "--quiet", "orders.load"],
            before=lambda: bench.postgres.sql(f"drop schema if exists {schema} cascade"),
            proof=lambda _: _holds_all(bench, f"{schema}.orders"),
        )
    ours, *others = bench.time(*tasks.values())
    bench.postgres.sql(f"alter database {target.rpartition('/')[2]} reset search_path")  # pgloader sets it
    bench.settle()
    peers = dict(zip(list(tasks)[1:], others, strict=True))
    (checking,) = bench.time(_reladiff(bench, "orders", 0))
    for name in ("dlt", "dlt tuned"):
        dlt = peers[f"{name}, unverified"]
        peers[f"{name}, then reladiff"] = Timing(dlt.seconds + checking.seconds, max(dlt.megabytes, checking.megabytes))
    _line("`copy`, every value verified", ours, peers)


def _reladiff(bench: Bench, table: str, differing: int) -> Task:
    command = [tool("reladiff", "reladiff"), bench.mysql.url, "orders", bench.postgres.url, table]
    return Task([*command, "-k", KEY, "-c", "%", "-j", "2", "--json"], proof=lambda out: out.count('["+"') == differing)


def _compare(bench: Bench) -> None:
    for job, differing in (("equal", 0), ("100 rows differ", 100), ("1% differ", ROWS // 100)):
        every = f"select {KEY} from (select {KEY}, row_number() over (order by {KEY}) n from orders) o"
        bench.postgres.sql(
            f"""drop table if exists other; create table other as select * from orders; alter table other add primary key ({KEY});
            update other set o_totalprice = o_totalprice + 0.01 where {KEY} in ({every} where n % {ROWS // differing if differing else ROWS + 1} = 0)"""
        )
        bench.settle()
        ends = [bench.mysql.url, "orders", bench.postgres.url, "other"]
        ours, *others = bench.time(
            Task(
                [TIEOUT, "compare", *ends, "--json"],
                status=bool(differing),
                proof=lambda out, differing=differing: json.loads(out)["rows"]["changed"] == differing,
            ),
            _reladiff(bench, "other", differing),
            Task(
                [tool("datacompy"), PEERS / "datacompy_compare.py", *ends, KEY],
                proof=lambda out, differing=differing: int(out) == differing,
            ),
        )
        _line(f"`compare`, {job}", ours, dict(zip(("reladiff", "datacompy"), others, strict=True)))


def _figures(bench: Bench) -> None:
    bench.mysql.sql(  # the validator needs the zone by its name
        "insert into mysql.time_zone values (1, 'N'); insert into mysql.time_zone_name values ('UTC', 1);"
        "insert into mysql.time_zone_transition_type values (1, 0, 0, 0, 'UTC')"
    )
    validator, home = tool("validator", "data-validation"), {"PSO_DV_CONN_HOME": str(bench.folder / "validator")}
    for name, kind, database in (("source", "MySQL", bench.mysql), ("target", "Postgres", bench.postgres)):
        url = urlsplit(database.url)
        place = ["--host", url.hostname, "--port", url.port, "--user", url.username, "--database", url.path[1:]]
        bench.time(
            Task([validator, "connections", "add", "-c", name, kind, *place, "--password", ""], environment=home),
            repeats=1,
        )
    tables = f"{bench.mysql.url.rpartition('/')[2]}.orders=public.orders"
    asked = [
        "--count",
        "*",
        "--sum",
        "o_custkey,o_totalprice,o_shippriority",
        "--min",
        "o_orderdate",
        "--max",
        "o_orderdate",
    ]
    ours, theirs = bench.time(
        Task([TIEOUT, "compare", bench.mysql.url, "orders", bench.postgres.url, "orders", "--no-rows"]),
        Task(
            [
                validator,
                "validate",
                "column",
                "-sc",
                "source",
                "-tc",
                "target",
                "-tbls",
                tables,
                *asked,
                "-wit",
                "-fmt",
                "csv",
            ],
            proof=lambda out: "success" in out and "fail" not in out,
            environment=home,
        ),
    )
    _line("The five figures alone", ours, {"Google's data validator": theirs})
