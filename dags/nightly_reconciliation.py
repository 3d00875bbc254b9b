"""The Airflow DAG that reports each morning on the day before. Schedule it after the last transfer."""

from tieout.airflow.nightly import nightly_dag

dag = nightly_dag(__file__, schedule="0 6 * * *")
