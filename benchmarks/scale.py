"""Ten times the rows should take ten times as long, in the same memory."""

from benchmarks.bench import ROWS, TIEOUT, Bench, Task, heading, row


def run(bench: Bench) -> None:
    heading("Orders", "`copy`", "`compare`, equal", "`compare`, 1% differ", "Replace, 1% changed")
    for table, scale in (("orders", 1), ("orders_10", 10)):
        bench.load_orders(table, scale)
        ends = [bench.mysql.url, table, bench.postgres.url, table]
        change = f"update {table} set o_totalprice = o_totalprice + 0.01 where o_custkey % 100 = 0"
        tasks = (
            Task([TIEOUT, "copy", *ends], before=bench.drop(table)),
            Task([TIEOUT, "compare", *ends]),
            Task([TIEOUT, "compare", *ends], 1, lambda change=change: bench.postgres.sql(change).sql("vacuum")),
            Task([TIEOUT, "copy", *ends]),
        )
        row(f"{ROWS * scale / 1e6:g} million", *bench.time(*tasks, repeats=1))
