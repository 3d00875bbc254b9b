"""Tieout in Airflow. Importing this opens no connection, and loads no driver and no Great Expectations."""

from tieout.airflow.dags import dag_from_file, dags_from_folder
from tieout.airflow.groups import Transfer, reconcile, transfer
from tieout.airflow.notifiers import TieoutNotifier

__all__ = ["TieoutNotifier", "Transfer", "dag_from_file", "dags_from_folder", "reconcile", "transfer"]
