"""What `airflow.runtime` needs while a task runs. Parsing a DAG imports none of it."""
