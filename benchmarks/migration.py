"""TPC-H's eight tables with their keys, from MariaDB to PostgreSQL, beside pgloader. BENCH_SCALE sets the size."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import TIEOUT, Bench, Task, databases, heading, row, tool

SCALE = os.environ.get("BENCH_SCALE", "1")
MONEY = "decimal(15,2)"
TABLES = {
    "region": "r_regionkey int, r_name char(25), r_comment varchar(152)",
    "nation": "n_nationkey int, n_name char(25), n_regionkey int, n_comment varchar(152)",
    "part": f"p_partkey int, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25), p_size int, p_container char(10), p_retailprice {MONEY}, p_comment varchar(23)",
    "supplier": f"s_suppkey int, s_name char(25), s_address varchar(40), s_nationkey int, s_phone char(15), s_acctbal {MONEY}, s_comment varchar(101)",
    "partsupp": f"ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost {MONEY}, ps_comment varchar(199)",
    "customer": f"c_custkey int, c_name varchar(25), c_address varchar(40), c_nationkey int, c_phone char(15), c_acctbal {MONEY}, c_mktsegment char(10), c_comment varchar(117)",
    "orders": f"o_orderkey int, o_custkey int, o_orderstatus char(1), o_totalprice {MONEY}, o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority int, o_comment varchar(79)",
    "lineitem": f"l_orderkey int, l_partkey int, l_suppkey int, l_linenumber int, l_quantity {MONEY}, l_extendedprice {MONEY}, l_discount {MONEY}, l_tax {MONEY}, l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10), l_comment varchar(44)",
}
KEYS = {"partsupp": "ps_partkey, ps_suppkey", "lineitem": "l_orderkey, l_linenumber"}  # or else the first column
FOREIGN_KEYS = [
    ("nation", "n_regionkey", "region"),
    ("supplier", "s_nationkey", "nation"),
    ("partsupp", "ps_partkey", "part"),
    ("partsupp", "ps_suppkey", "supplier"),
    ("customer", "c_nationkey", "nation"),
    ("orders", "o_custkey", "customer"),
    ("lineitem", "l_orderkey", "orders"),
    ("lineitem", "l_partkey, l_suppkey", "partsupp"),
]


def run(shared: Bench) -> None:
    """In a database of its own, as both tools take every table."""
    with databases.on_server("mysql", shared.mysql_server) as source:
        bench = replace(shared, mysql=source)
        _load(bench)
        _race(bench)


def _key(table: str) -> str:
    return KEYS.get(table, TABLES[table].split()[0])


def _load(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [tool("data", "tpchgen-cli"), "-s", SCALE, "--output-dir", folder], check=True, capture_output=True
        )
        for table, columns in TABLES.items():
            create = (
                f"create table {table}({columns.replace(', ', ' not null, ')} not null, primary key ({_key(table)}))"
            )
            layout = "fields terminated by '|' lines terminated by '|\\n'"
            bench.load_file(create, table, Path(folder) / f"{table}.tbl", layout)
    for child, columns, parent in FOREIGN_KEYS:
        bench.mysql.sql(
            f"set foreign_key_checks = 0; alter table {child} add foreign key ({columns}) references {parent}({_key(parent)})"
        )


def _race(bench: Bench) -> None:
    source, target, schema = bench.mysql.url, bench.postgres.url, bench.mysql.url.rpartition("/")[2]
    counts = {table: bench.mysql.rows(f"select count(*) from {table}") for table in TABLES}

    def emptied() -> None:
        bench.postgres.sql(f"alter database {target.rpartition('/')[2]} reset search_path")  # pgloader sets it
        bench.postgres.sql(f"drop schema if exists {schema} cascade; create schema {schema}")

    def is_whole(_: str) -> bool:
        keys = f"select count(*) from pg_constraint where connamespace = '{schema}'::regnamespace and contype in ('p', 'f') and conname !~ '^_tieout'"
        has_rows = all(bench.postgres.rows(f"select count(*) from {schema}.{t}") == n for t, n in counts.items())
        return has_rows and bench.postgres.rows(keys) == [(len(TABLES) + len(FOREIGN_KEYS),)]

    def is_verified(output: str) -> bool:
        return json.loads(output)["verdict"] in ("pass", "warn") and is_whole(output)

    command = [TIEOUT, "migrate", source, target, "*", f"{schema}.*", "--json"]
    tasks = {"Tieout, every value verified": Task(command, before=emptied, proof=is_verified)}
    tasks["Tieout again, with nothing changed"] = Task(command, proof=is_verified)
    if shutil.which("pgloader"):
        tasks["pgloader, unverified"] = Task(["pgloader", "--quiet", source, target], before=emptied, proof=is_whole)
    heading(f"Migration of TPC-H at scale {SCALE}", "Time")
    for name, timing in zip(tasks, bench.time(*tasks.values()), strict=True):
        row(name, timing)
    emptied()
