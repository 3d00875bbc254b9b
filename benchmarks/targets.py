"""TPC-H orders from MariaDB to PostgreSQL with every check on, against the fastest peer for each job."""

import json
import sys
from urllib.parse import urlsplit

from benchmarks.bench import KEY, PEERS, ROWS, TIEOUT, Bench, Task, Timing, heading, row, tool
from benchmarks.slow_link import MEGABITS

OVER_THE_LINK = f"over {MEGABITS} Mbit/s"
THREE_TOOLS = "apitap, the key, then reladiff"


def start(bench: Bench) -> None:
    bench.load_orders()
    heading("Job", "Tieout", "Peer", "Peer's time", "Ratio", "Target")


def _line(job: str, ours: Timing, peer: str, theirs: Timing, goal: float | None = None, most_sent: int = 0) -> None:
    ratio = theirs.seconds / ours.seconds
    target = f"{goal:g}x{f', under {most_sent} MB sent' if most_sent else ''}" if goal else ""
    is_missed = goal and (ratio < goal or (most_sent and ours.sent >= most_sent))
    row(job, ours, peer, theirs, f"{ratio:.2f}x", f"{target}: {'missed' if is_missed else 'met'}" if goal else "")


def _ends(bench: Bench, table: str, is_slow: bool = False) -> list[str]:
    source, target = bench.slow_urls if is_slow else (bench.mysql.url, bench.postgres.url)
    return [source, "orders", target, table]


def _load(bench: Bench, table: str, differing: int = 0) -> None:
    """A fresh copy in PostgreSQL, with this many rows changed, evenly spread."""
    if "loaded" not in bench.postgres.tables():
        bench.time(Task([TIEOUT, "copy", *_ends(bench, "loaded")]), repeats=1)
    if table != "loaded":
        numbered = f"select {KEY}, row_number() over (order by {KEY}) n from loaded"
        chosen = f"select {KEY} from ({numbered}) o where n % {ROWS // differing if differing else ROWS + 1} = 0"
        bench.postgres.sql(
            f"""drop table if exists {table}; create table {table} as select * from loaded;
            update {table} set o_totalprice = o_totalprice + 0.01 where {KEY} in ({chosen});
            alter table {table} add primary key ({KEY})"""
        )
    if differing == ROWS:  # or half of the table would be dead rows
        bench.postgres.sql(f"cluster {table} using {table}_pkey")
    bench.settle()


def _compare(ends: list[str], differing: int, program: tuple = (TIEOUT,)) -> Task:
    return Task(
        [*program, "compare", *ends, "--json"],
        status=bool(differing),
        proof=lambda out: json.loads(out)["rows"]["changed"] == differing,
    )


def reladiff(ends: list[str], differing: int = 0) -> Task:
    command = [tool("reladiff", "reladiff"), *ends, "-k", KEY, "-c", "%", "-j", "2", "--json"]
    return Task(command, proof=lambda out: out.count('["+"') == differing)


def _apitap(bench: Bench, is_slow: bool = False) -> Task:
    command = [tool("apitap"), PEERS / "apitap_copy.py", *_ends(bench, "moved", is_slow)]
    return Task(command, before=bench.drop("moved"), proof=lambda _: bench.holds_all("moved"))


def _key_and_reladiff(bench: Bench) -> list[Task]:
    """What follows apitap, to end with a table that has its key and is verified."""
    keyed = f"alter table moved add primary key ({KEY})"
    return [Task(lambda: bench.postgres.sql(keyed)), reladiff(_ends(bench, "moved"))]


def equal(bench: Bench) -> None:
    _load(bench, "loaded")
    for is_slow in (False, True):
        ends = _ends(bench, "loaded", is_slow)
        ours, theirs = bench.time(_compare(ends, 0), reladiff(ends))
        job = f"`compare`, equal{f', {OVER_THE_LINK}' * is_slow}"
        _line(job, ours, "reladiff", theirs, goal=2, most_sent=5 * is_slow)


def few_differ(bench: Bench) -> None:
    _load(bench, "other", 100)
    for is_slow, repeats in ((False, {}), (True, {"repeats": 1})):
        ends = _ends(bench, "other", is_slow)
        ours, theirs = bench.time(_compare(ends, 100), reladiff(ends, 100), **repeats)
        job = f"`compare`, 100 rows differ{f', {OVER_THE_LINK}' * is_slow}"
        _line(job, ours, "reladiff", theirs, goal=5, most_sent=10 * is_slow)


def many_differ(bench: Bench) -> None:
    for share, differing in (("1% differ", ROWS // 100), ("every row differs", ROWS)):
        _load(bench, "other", differing)
        ends, streamed = _ends(bench, "other"), (sys.executable, PEERS / "tieout_streamed.py")
        ours, theirs = bench.time(_compare(ends, differing), _compare(ends, differing, streamed))
        _line(f"`compare`, {share}", ours, "Tieout, reading every row", theirs, goal=1)


def first_copy(bench: Bench) -> None:
    copy = Task(
        [TIEOUT, "copy", *_ends(bench, "first")], before=bench.drop("first"), proof=lambda _: bench.holds_all("first")
    )
    ours, moving, *more = bench.time(copy, _apitap(bench), *_key_and_reladiff(bench))
    _line("First `copy`, verified, with its key", ours, THREE_TOOLS, sum(more, moving), goal=2)
    _line("", ours, "apitap alone, unverified", moving)


def _replace(bench: Bench, changed: int, is_slow: bool = False) -> Task:
    return Task(
        [TIEOUT, "copy", *_ends(bench, "nightly", is_slow), "--json"],
        before=lambda: _load(bench, "nightly", changed),
        proof=lambda out: json.loads(out)["changes"]["updated"] == changed,
    )


def nightly(bench: Bench) -> None:
    job = "Nightly replace, 100 rows changed"
    ours, moving, *more = bench.time(_replace(bench, 100), _apitap(bench), *_key_and_reladiff(bench))
    _line(job, ours, THREE_TOOLS, sum(more, moving), goal=2.5)
    _line("", ours, "apitap alone, unverified", moving)
    ours, moving = bench.time(_replace(bench, 100, is_slow=True), _apitap(bench, is_slow=True), repeats=1)
    _line(f"{job}, {OVER_THE_LINK}", ours, "apitap alone, unverified", moving, goal=2)


def all_changed(bench: Bench) -> None:
    ours, moving, *more = bench.time(_replace(bench, ROWS), _apitap(bench), *_key_and_reladiff(bench), repeats=1)
    _line("Nightly replace, every row changed", ours, THREE_TOOLS, sum(more, moving))


def figures(bench: Bench) -> None:
    _load(bench, "loaded")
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
    tables = f"{bench.mysql.url.rpartition('/')[2]}.orders=public.loaded"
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
        Task([TIEOUT, "compare", bench.mysql.url, "orders", bench.postgres.url, "loaded", "--no-rows"]),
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
    _line("The five figures alone", ours, "Google's data validator", theirs, goal=4)


JOBS = {job.__name__: job for job in (equal, few_differ, many_differ, first_copy, nightly, all_changed, figures)}
