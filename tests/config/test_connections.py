"""Airflow connections as Tieout reads them outside a task."""

import json
import sqlite3

import pytest
from support.planting import ORDERS
from support.projects import command

import tieout
from tieout.config.address import without_secrets
from tieout.config.connections import Connections
from tieout.errors import ConfigError, TieoutError


def address(**fields):
    return Connections(lookup=lambda name: fields).address("erp")


@pytest.mark.parametrize("mark", ["redshift", "redshift-serverless"])
def test_redshift_is_read_through_its_hook(mark):
    assert address(conn_type="postgres", extra={mark: True, "iam": True}).engine == "hook"
    assert address(conn_type="postgres", extra={mark: False}).engine == "postgres"


def test_a_generic_connection_says_what_to_choose():
    with pytest.raises(ConfigError, match="erp: its type names no engine"):
        address(conn_type="generic", host="db")


def test_the_label_of_airflows_uri_form_has_no_password():
    assert without_secrets("http://https://me:hunter2@api.example.com/v1") == "http://https://me@api.example.com/v1"


@pytest.mark.parametrize(
    ("engine", "extra", "words"),
    [
        ("postgres", {"ssl_mode": "verify-full"}, "cannot apply the extra 'ssl_mode'. Did you mean 'sslmode'"),
        ("postgres", {"iam": True, "azure_conn_id": "entra"}, "cannot apply the extra 'azure_conn_id'"),
        ("mysql", {"ssl_cipher": "AES256-SHA"}, "cannot apply the extra 'ssl_cipher'"),
        ("mysql", {"ssl_verify_cert": True}, "does not offer TLS"),
    ],
)
def test_an_extra_that_airflows_hook_applies_is_never_dropped(database, server, monkeypatch, engine, extra, words):
    source = database(engine, ORDERS)
    fields = {"conn_type": engine, "host": "127.0.0.1", "port": server(engine).port}
    fields |= {"login": "root" if engine == "mysql" else "postgres", "schema": source.url.rpartition("/")[2]}
    monkeypatch.setenv("AIRFLOW_CONN_ERP", json.dumps(fields | {"extra": {"cursor": "dictcursor", "iam": False}}))
    assert tieout.compare("erp", "t", source.url, "t").verdict == "pass"
    monkeypatch.setenv("AIRFLOW_CONN_ERP", json.dumps(fields | {"extra": extra}))
    with pytest.raises(TieoutError, match=words):
        tieout.compare("erp", "t", source.url, "t")


def test_a_failed_look_up_is_not_a_missing_connection(tmp_path, monkeypatch):
    (tmp_path / "erp").mkdir()  # which a missing connection would mean
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{tmp_path}/airflow.db")
    assert "There is no connection 'crm'" in command("compare", "crm", "t", "crm", "t", cwd=tmp_path).stderr
    sqlite3.connect(tmp_path / "airflow.db").execute("create table connection(damaged)").connection.close()
    said = " ".join(command("compare", "erp", "t", "erp", "t", cwd=tmp_path).stderr.split())
    assert "'erp' could not be looked up: MetastoreBackend raised OperationalError" in said
