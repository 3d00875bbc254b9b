description: Each night, replaces yesterday's transactions in the reporting table.
source:
  connection: mssql_default  # or a MySQL connection
  table: account_data
  columns: [amount, account_code, tran_date, period, second_reference]
target: {connection: postgres_default, table: account_data}  # its own serial id is left to it
window: tran_date  # remove this line for a full load
expectations: [account_data]
checks: [accounts_are_coded]
schedule: "0 1 * * *"
timezone: Asia/Phnom_Penh
