"""TPC-H orders from MariaDB to PostgreSQL, beside other well-known tools."""

import json
import shutil

from benchmarks.bench import KEY, PEERS, ROWS, TIEOUT, Bench, Task, Timing, heading, row, tool
from benchmarks.targets import reladiff


def run(bench: Bench) -> None:
    bench.load_orders()
    heading("Job", "Tieout", "Peer", "Peer's time", "Ratio")
    _copy(bench)
    _compare(bench)


def _line(job: str, ours: Timing, peers: dict[str, Timing]) -> None:
    for name, timing in peers.items():
        row(job, ours, name, timing, f"{timing.seconds / ours.seconds:.1f}x")


def _copy(bench: Bench) -> None:
    source, target = bench.mysql.url, bench.postgres.url
    tasks = {
        "tieout": Task([TIEOUT, "copy", source, "orders", target, "orders"], before=bench.drop("orders")),
    }
    for name, tuning in (("dlt", []), ("dlt tuned", ["tuned"])):
        tasks[f"{name}, unverified"] = Task(
            [tool("dlt"), PEERS / "dlt_copy.py", source, "orders", target, *tuning],
            before=lambda: bench.postgres.sql("drop schema if exists dlt_copy cascade"),
            proof=lambda _: bench.holds_all("dlt_copy.orders"),
        )
    if shutil.which("pgloader"):
        (bench.folder / "orders.load").write_text(
            f"LOAD DATABASE FROM {source} INTO {target} INCLUDING ONLY TABLE NAMES MATCHING 'orders';"
        )
        schema = source.rpartition("/")[2]
        tasks["pgloader, unverified"] = Task(
            ["pgloader", "--quiet", "orders.load"],
            before=lambda: bench.postgres.sql(f"drop schema if exists {schema} cascade"),
            proof=lambda _: bench.holds_all(f"{schema}.orders"),
        )
    ours, *others = bench.time(*tasks.values())
    bench.postgres.sql(f"alter database {target.rpartition('/')[2]} reset search_path")  # pgloader sets it
    bench.settle()
    peers = dict(zip(list(tasks)[1:], others, strict=True))
    (checking,) = bench.time(reladiff([source, "orders", target, "orders"]))
    for name in ("dlt", "dlt tuned"):
        peers[f"{name}, then reladiff"] = peers[f"{name}, unverified"] + checking
    _line("`copy`, every value verified", ours, peers)


def _compare(bench: Bench) -> None:
    for job, differing in (("equal", 0), ("100 rows differ", 100), ("1% differ", ROWS // 100)):
        every = f"select {KEY} from (select {KEY}, row_number() over (order by {KEY}) n from orders) o"
        bench.postgres.sql(
            f"""drop table if exists other; create table other as select * from orders; alter table other add primary key ({KEY});
            update other set o_totalprice = o_totalprice + 0.01 where {KEY} in ({every} where n % {ROWS // differing if differing else ROWS + 1} = 0)"""
        )
        bench.settle()
        ends = [bench.mysql.url, "orders", bench.postgres.url, "other"]
        ours, theirs = bench.time(
            Task(
                [TIEOUT, "compare", *ends, "--json"],
                status=bool(differing),
                proof=lambda out, differing=differing: json.loads(out)["rows"]["changed"] == differing,
            ),
            Task(
                [tool("datacompy"), PEERS / "datacompy_compare.py", *ends, KEY],
                proof=lambda out, differing=differing: int(out) == differing,
            ),
        )
        _line(f"`compare`, {job}", ours, {"datacompy": theirs})
