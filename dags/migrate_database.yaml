description: Each night, every table's changes of the day before, into that day's partition.
source:
  connection: legacy_default
  tables: "*"
  exclude: [tmp_*, "*_backup"]
target:
  connection: warehouse_default  # any engine, or MaxCompute
  table: ods_*
  partition: pt
names: {case: snake}
window: gmt_modified  # remove this line for a daily full load
limits:
  tables_at_once: 2
  rows_per_second: 200000
  batch: {tables: 3, every: 1h}
expectations: [any_table]
checks: [one_partition]
schedule: "0 0 * * *"
timezone: Asia/Shanghai
