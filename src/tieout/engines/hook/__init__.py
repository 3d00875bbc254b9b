"""Any other database that has an Airflow `DbApiHook` or a SQLAlchemy dialect. It is only read."""
