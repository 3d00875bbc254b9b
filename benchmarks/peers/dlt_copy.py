"""SOURCE TABLE TARGET [tuned]: copies into the schema `dlt_copy`, through connectorx and CSV."""

import os
import sys
import tempfile

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
from dlt.sources.sql_database import sql_table

source, table, target, *tuned = sys.argv[1:]
if tuned:  # no gzip, streamed, and in several files that load side by side
    os.environ |= {"DATA_WRITER__DISABLE_COMPRESSION": "true", "DATA_WRITER__FILE_MAX_ITEMS": "400000"}
rows = sql_table(
    source.replace("mysql://", "mysql+pymysql://"),
    table,
    backend="connectorx",
    backend_kwargs={"conn": source} | ({"return_type": "arrow_stream"} if tuned else {}),
    chunk_size=100_000,
)
with tempfile.TemporaryDirectory() as folder:
    destination = dlt.destinations.postgres(target.replace("@", ":unused@"))  # it insists on a password
    pipeline = dlt.pipeline("bench", folder, destination=destination, dataset_name="dlt_copy")
    pipeline.run(rows, write_disposition="replace", loader_file_format="csv")
