description: Each Sunday, compares the whole table. Only this finds rows that were deleted at the source.
source: {connection: mssql_default, table: account_entries}
target: {connection: postgres_default, table: account_entries}
mode: verify
key: entry_id
lag: {column: updated_at, cutoff: 4h}  # rows written since the 01:00 sync are not due yet
schedule: "0 4 * * 0"
timezone: Asia/Phnom_Penh
