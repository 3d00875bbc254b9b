"""An Airflow provider for a database that Tieout has no engine for. Behind it is PostgreSQL."""

import psycopg
import sqlalchemy
from airflow.providers.common.sql.hooks.sql import DbApiHook


class WarehouseHook(DbApiHook):
    conn_name_attr = "warehouse_conn_id"
    default_conn_name = "warehouse_default"
    conn_type = "warehouse"
    hook_name = "Warehouse"

    def get_conn(self):
        print("Connecting")
        self.log.warning("Connecting")
        to = self.get_connection(self.get_conn_id())
        return psycopg.connect(host=to.host, port=to.port, user=to.login, password=to.password, dbname=to.schema)

    def get_uri(self):
        to = self.connection
        driver = "psycopg2" if sqlalchemy.__version__.startswith("1.") else "psycopg"
        return f"postgresql+{driver}://{to.login}@{to.host}:{to.port}/{to.schema}"
