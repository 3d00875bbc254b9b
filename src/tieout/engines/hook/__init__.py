"""Any other database that Airflow has a `DbApiHook` for, as a source."""
