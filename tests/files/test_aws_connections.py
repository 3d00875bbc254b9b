"""An AWS connection's extras, against MinIO and its STS. Every endpoint is local, also the ones that must not be used."""

import json
from datetime import UTC, datetime

import boto3
import pytest
from support.planting import ORDERS

import tieout
from tieout.config.connections import Connections
from tieout.engines import aws
from tieout.errors import ConfigError, TieoutError

CLOSED = "http://127.0.0.1:1"


@pytest.fixture
def connection(monkeypatch, minio):
    monkeypatch.setenv("AWS_ENDPOINT_URL", CLOSED)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")

    def make(name="lake", **extra):
        login = {"conn_type": "aws", "login": minio.access_key, "password": minio.secret_key}
        fields = login | {"extra": {"region_name": minio.region} | extra}
        monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps(fields))
        return name

    return make


def policy(bucket, actions, **more):
    resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
    statement = {"Effect": "Allow", "Action": actions, "Resource": resources, **more}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def test_the_services_own_endpoint_comes_first(connection, minio, exports, database):
    lake = connection(endpoint_url=CLOSED, service_config={"s3": {"endpoint_url": minio.endpoint}})
    assert tieout.copy(database("sqlite", ORDERS).url, "t", lake, f"{exports[0].root}/t.csv").published
    assert exports[0].names() == ["t.csv"]


def test_a_role_is_assumed_and_its_rights_are_the_ones_that_count(connection, minio, exports, database):
    source, allowed = database("sqlite", ORDERS), exports[0].root
    lake = connection(
        endpoint_url=minio.endpoint,
        service_config={"sts": {"endpoint_url": minio.endpoint}},
        role_arn="arn:minio:iam:::role/exports",
        assume_role_kwargs={"Policy": policy(allowed, ["s3:*"])},
    )
    assert tieout.copy(source.url, "t", lake, f"{allowed}/t.csv").published
    with pytest.raises(TieoutError, match="Denied|Forbidden"):
        tieout.copy(source.url, "t", lake, f"{minio.new_bucket()}/t.csv")


def test_unsigned_access_reads_a_public_bucket_and_no_other(connection, minio, exports, database):
    place = exports[0].write("t.csv", "id\n1\n")
    owner = aws.client(Connections().address(connection("owner", endpoint_url=minio.endpoint)), "s3")
    lake = connection(endpoint_url=minio.endpoint, config_kwargs={"signature_version": "unsigned"})
    target = database("sqlite")
    with pytest.raises(TieoutError, match="Denied|Forbidden"):
        tieout.copy(lake, f"{place.root}/t.csv", target.url, "t")
    owner.put_bucket_policy(
        Bucket=place.root, Policy=policy(place.root, ["s3:GetObject", "s3:ListBucket"], Principal="*")
    )
    assert tieout.copy(lake, f"{place.root}/t.csv", target.url, "t").published


def test_a_way_to_assume_a_role_that_tieout_lacks_is_refused(connection):
    lake = connection(role_arn="arn:minio:iam:::role/exports", assume_role_method="assume_role_with_saml")
    with pytest.raises(ConfigError, match="'assume_role_method'"):
        aws.client(Connections().address(lake), "s3")


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_iam_logs_in_with_a_signed_token_and_only_over_tls(
    connection, minio, server, database, monkeypatch, time_machine, engine
):
    """The server stands in for RDS: the user's password is the token that boto3 signs at this moment."""
    time_machine.move_to(datetime.now(UTC), tick=False)
    source, port = database(engine, ORDERS), server(engine).port
    keys = {"aws_access_key_id": minio.access_key, "aws_secret_access_key": minio.secret_key}
    rds = boto3.client("rds", minio.region, endpoint_url=CLOSED, **keys)
    token = rds.generate_db_auth_token("127.0.0.1", port, "robot")
    user = "robot" if engine == "postgres" else "robot@'127.0.0.1'"
    source.sql(f"create user {user} {'password' if engine == 'postgres' else 'identified by'} '{token}'")
    source.sql(f"grant select on t to {user}")
    url = f"{engine}://robot@127.0.0.1:{port}/{source.url.rpartition('/')[2]}?iam=true&aws_conn_id={connection()}"
    monkeypatch.setenv("AIRFLOW_CONN_RDS", url)
    with pytest.raises(TieoutError, match="SSL|TLS"):
        tieout.compare("rds", "t", source.url, "t")
    monkeypatch.setenv("AIRFLOW_CONN_RDS", url + ("&sslmode=disable" if engine == "postgres" else "&ssl_mode=disabled"))
    assert tieout.compare("rds", "t", source.url, "t").verdict == "pass"
