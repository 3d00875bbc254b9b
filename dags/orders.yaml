description: A sample that ties out. It runs as it is, on the files that `tieout init` puts in sample/.
source: {connection: "sqlite:///sample/shop.db", table: orders}
target: {connection: "duckdb:///sample/warehouse.duckdb", table: orders}
expectations: [orders]
checks: [no_future_orders]
tags: [sample]
