"""Turns each YAML file in this folder into an Airflow DAG."""

from pathlib import Path

from tieout.airflow import dags_from_folder

globals().update(dags_from_folder(Path(__file__).parent))
