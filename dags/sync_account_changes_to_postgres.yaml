description: Each night, merges the transactions that changed since the last successful run.
source: {connection: mssql_default, table: account_entries}
target: {connection: postgres_default, table: account_entries}
key: entry_id
incremental: {column: updated_at, lookback: 2h}  # longer than the source's longest transaction
expectations: [account_data]
checks: [accounts_are_coded]
schedule: "0 1 * * *"
timezone: Asia/Phnom_Penh
