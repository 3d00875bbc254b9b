"""Tables of other shapes, other engines and other ways to publish. No peer: these show where time goes."""

import shutil
from itertools import product

from benchmarks.bench import TIEOUT, Bench, Task, heading, row

WIDE = ", ".join(
    ("seq % 1000 as n{0}", "cast(seq / 7 as decimal(12,2)) as d{0}", "cast(concat('v', seq % 97) as char(3)) as t{0}")[
        index % 3
    ].format(index)
    for index in range(299)
)
SHAPES = {
    "composite key, 1.5M rows": "(primary key (o_custkey, o_orderkey)) select * from orders",
    "text key, 1.5M rows": "(k varchar(32) primary key) select md5(o_orderkey) k, o_totalprice, o_orderdate, o_comment from orders",
    "no key, 1.5M rows": "select * from orders",
    "300 columns, 50k rows": f"(id int primary key) select seq id, {WIDE} from seq_1_to_50000",
    "100 kB text and blob, 2k rows": "(id int primary key, t mediumtext, b mediumblob) "
    "select seq id, repeat(md5(seq), 3200) t, repeat(unhex(md5(seq)), 6400) b from seq_1_to_2000",
    "floats, JSON and times, 1M rows": "(id int primary key, j json, at datetime(6)) select seq id, seq / 7e0 f, "
    "json_object('a', seq, 'b', 'x') j, from_unixtime(1.7e9 + seq * 1.37) at from seq_1_to_1000000",
}


def run(bench: Bench) -> None:
    bench.load_orders()
    _shapes(bench)
    _publishing(bench)
    _engines(bench)


def _both(bench: Bench, source: str, table: str, target: str, into: str, clear: object) -> list[object]:
    ends = [source, table, target, into]
    return [*bench.time(Task([TIEOUT, "copy", *ends], before=clear), Task([TIEOUT, "compare", *ends]), repeats=1)]


def _shapes(bench: Bench) -> None:
    heading("MariaDB to PostgreSQL", "`copy`", "`compare`")
    for name, definition in SHAPES.items():
        bench.mysql.sql(f"drop table if exists shape; create table shape {definition}")
        row(name, *_both(bench, bench.mysql.url, "shape", bench.postgres.url, "shape", bench.drop("shape")))


def _publishing(bench: Bench) -> None:
    heading("Job, on 1.5M orders", "Time")
    ends = [bench.mysql.url, "orders", bench.postgres.url, "viewed"]
    bench.time(Task([TIEOUT, "copy", *ends], before=bench.drop("viewed")), repeats=1)
    bench.postgres.sql("create view total as select sum(o_totalprice) from viewed")
    merge = ["--mode", "merge", "--where", "o_orderkey < 4000"]
    row("`merge` of 1,000 rows", *bench.time(Task([TIEOUT, "copy", *ends, *merge], before=bench.settle)))
    row("`replace` under a view", *bench.time(Task([TIEOUT, "copy", *ends], before=bench.settle), repeats=1))
    bench.postgres.sql("update viewed set o_totalprice = round(o_totalprice, 1) + 0.5, o_orderdate = o_orderdate + 1")
    row("`compare`, every row differs", *bench.time(Task([TIEOUT, "compare", *ends], 1, bench.settle), repeats=1))


def _engines(bench: Bench) -> None:
    from support.s3 import s3_server

    places = {
        "MariaDB": (bench.mysql.url, "{}"),
        "PostgreSQL": (bench.postgres.url, "{}"),
        "SQLite": ("sqlite:///{}.db", "t"),
        "DuckDB": ("duckdb:///{}.duckdb", "t"),
    }
    bench.mysql.sql(
        "drop table if exists seed; create table seed like orders; insert into seed select * from orders limit 300000"
    )
    heading("300,000 orders", "`copy`", "`compare`")

    def place(engine: str, name: str) -> list[str]:
        return [part.format(name) for part in places[engine]]

    for engine in list(places)[1:]:
        bench.time(Task([TIEOUT, "copy", *place("MariaDB", "seed"), *place(engine, "seed")]), repeats=1)
    for number, (source, target) in enumerate(product(places, repeat=2)):
        row(
            f"{source} to {target}",
            *_both(bench, *place(source, "seed"), *place(target, f"pair_{number}"), lambda: None),
        )
    if shutil.which("minio"):
        with s3_server(bench.folder) as s3:
            url = f"s3://{s3.access_key}:{s3.secret_key}@{s3.new_bucket()}?endpoint_url={s3.endpoint}&region_name={s3.region}"
            for name in ("t.parquet", "t.csv"):
                row(f"MariaDB to S3, {name[2:]}", *_both(bench, bench.mysql.url, "seed", url, name, lambda: None))
                row(
                    f"S3, {name[2:]}, to PostgreSQL",
                    *_both(bench, url, name, bench.postgres.url, "back", bench.drop("back")),
                )
