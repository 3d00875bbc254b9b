description: A one-off move of employees from MySQL to PostgreSQL.
source: {connection: mysql_default, table: employees}
target: {connection: postgres_default, table: employees}
expectations: [employees]
checks: [salaries_are_positive]
schedule: "@once"
timezone: Asia/Dhaka
timeout: 60m
retries: 1
retry_delay: 5m
