from pathlib import Path

import pytest

from tieout.config.address import from_url, without_secrets
from tieout.errors import ConfigError


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u@127.0.0.1/db;password=Hunter2",
        "postgresql://u@127.0.0.1:5432/db;password=x@Hunter2",
        "postgresql://u@127.0.0.1/db&password=Hunter2",
        "postgresql://u@127.0.0.1/db password=Hunter2",
        "postgresql://u@127.0.0.1/db?sslmode=disable;password=Hunter2",
        "postgresql://u@127.0.0.1/db?password=x@Hunter2",
        "mssql://127.0.0.1;UID=sa; PWD=Hunter2",
        "s3://bucket/in;aws_secret_access_key=Hunter2",
        "sqlite:///a.db;Password=Hunter2",
    ],
)
def test_a_misplaced_password_is_refused_and_not_shown(url):
    with pytest.raises(ConfigError, match="Write engine://user:password@") as caught:
        from_url(url, Path())
    assert "Hunter2" not in f"{caught.value} {without_secrets(url)}"


def test_semicolons_and_equals_signs_are_read_elsewhere():
    assert from_url("postgresql://u:a;b=c@127.0.0.1/db", Path()).password == "a;b=c"
    assert from_url("postgresql://u@127.0.0.1/db?sslmode=disable&password=x", Path()).options["password"] == "x"
    assert from_url("s3://bucket/key=1/day=2", Path()).database == "key=1/day=2"
