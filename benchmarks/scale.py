"""Ten times the rows should take ten times as long, in the same memory."""

from benchmarks.bench import TIEOUT, Bench, Task, heading, row


def run(bench: Bench) -> None:
    heading("Orders", "`copy`", "`compare`, equal", "`compare`, 1% differ")
    for table, scale in (("orders", 1), ("orders_10", 10)):
        bench.load_orders(table, scale)
        ends = [bench.mysql.url, table, bench.postgres.url, table]
        change = f"update {table} set o_totalprice = o_totalprice + 0.01 where o_custkey % 100 = 0"
        tasks = (
            Task([TIEOUT, "copy", *ends], before=bench.drop(table)),
            Task([TIEOUT, "compare", *ends]),
            Task([TIEOUT, "compare", *ends], 1, lambda change=change: bench.postgres.sql(change).sql("vacuum")),
        )
        row(f"{1.5 * scale:g} million", *bench.time(*tasks, repeats=1))
