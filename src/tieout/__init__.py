"""Move tables under Apache Airflow, and publish only what ties out with its source."""
