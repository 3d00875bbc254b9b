description: A sample that is stopped. The row counts agree, but the target would round 6.945 to 6.95.
source: {connection: "sqlite:///sample/shop.db", table: employees}
target: {connection: "duckdb:///sample/warehouse.duckdb", table: employees}
tags: [sample]
