"""SOURCE TABLE TARGET TABLE KEY: prints how many rows differ."""

import sys

import connectorx
import datacompy

source, source_table, target, target_table, key = sys.argv[1:]
frames = [
    connectorx.read_sql(url, f"select * from {table}", return_type="polars")
    for url, table in ((source, source_table), (target, target_table))
]
comparison = datacompy.PolarsCompare(*frames, join_columns=key, ignore_spaces=True)
print(len(frames[0]) - comparison.count_matching_rows())
