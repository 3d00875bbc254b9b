"""SOURCE TABLE TARGET: copies into the schema `dlt_copy`, by dlt's fastest route."""

import os
import sys
import tempfile

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
from dlt.sources.sql_database import sql_table

source, table, target = sys.argv[1:]
rows = sql_table(
    source.replace("mysql://", "mysql+pymysql://"),
    table,
    backend="connectorx",
    backend_kwargs={"conn": source},
    chunk_size=100_000,
)
with tempfile.TemporaryDirectory() as folder:
    destination = dlt.destinations.postgres(target)
    pipeline = dlt.pipeline("bench", folder, destination=destination, dataset_name="dlt_copy")
    pipeline.run(rows, write_disposition="replace", loader_file_format="csv")
