"""Airflow records where a task ran by host name, and these workers share a host."""

import os


def of_worker():
    return os.environ["WORKER_NAME"]
