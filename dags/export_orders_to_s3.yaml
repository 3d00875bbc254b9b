description: Each day's orders to S3 as Parquet, one file per region. See docs/guides.md.
source:
  connection: mysql_default
  query: SELECT id, customer, region, status, amount, ordered_at FROM orders
target:
  connection: aws_default
  table: "s3://exports/orders/{{ day }}/orders.parquet"  # the bucket, and then the key
  file:
    group_by: region    # orders_EU_0.parquet, orders_US_0.parquet, …
    max_rows: 1000000   # and orders_EU_1.parquet after a million rows
    replace: false      # a day that is already there stays. `own` lets a rerun rewrite it
window: ordered_at
key: id
schedule: "0 2 * * *"
expectations: [export_orders]
checks: [orders_are_exportable]
