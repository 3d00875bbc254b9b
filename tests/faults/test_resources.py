"""Disks that fill, and rights that are lacking."""

import secrets
from contextlib import contextmanager

import pytest
from faults import launcher
from faults.ledger import SERVERS
from support import servers

from tieout.errors import TieoutError, TransientError

MEGABYTE = 2**20


@pytest.fixture(scope="module")
def server():
    """Servers of this file's own: the files of one that has been in use are past the cap already."""
    with servers.postgres() as postgres, servers.mysql() as mysql:
        yield {"postgres": postgres, "mysql": mysql}.get


@contextmanager
def little_room(server, engine):
    """Room for less than 20 MB more in one table."""
    usual = server.command
    capped = {
        "postgres": ["prlimit", f"--fsize={17 * MEGABYTE}", *usual],  # its log is kept in files of 16 MB
        "mysql": [*usual, "--innodb-file-per-table=0", "--innodb-data-file-path=ibdata1:12M:autoextend:max:16M"],
    }
    try:
        _restart(server, capped[engine])
        yield
    finally:
        if engine == "postgres":  # it cannot recover from a crash just after an unlogged table was rolled back
            with server.connect() as connection:
                connection.execute("checkpoint")
        _restart(server, usual)


def _restart(server, command):
    server.stop()
    server.command = command
    server.start()


@pytest.mark.parametrize("engine", SERVERS)
def test_a_full_server_stays_old(ledger, server, engine):
    books = ledger(engine, source="sqlite")
    books.source.sql(f"update t set note = hex(randomblob({MEGABYTE // 10})) where version = 2")
    with little_room(server(engine), engine), pytest.raises(TransientError, match=r"File too large|is full"):
        books.copy()
    assert books.state() == "old"
    books.recovers()


@pytest.mark.parametrize("moment", ["copying", "compared", "publishing"])
@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_full_file_stays_old(ledger, tmp_path, engine, moment):
    books, error = ledger(engine, source="sqlite"), tmp_path / "error"
    ends = books.source.url, books.target.url
    status = launcher.ended(launcher.start(launcher.copy, *ends, books.settings, full_at=moment, error_file=error))
    assert (status, books.state()) == (2, "old")
    assert error.read_text().startswith("TransientError")
    assert "File too large" in error.read_text() or "disk full" in error.read_text()
    books.recovers()


@pytest.mark.parametrize("lacking", ["select", "create", "update"])
@pytest.mark.parametrize("engine", SERVERS)
def test_a_denied_permission_is_named_and_not_retried(ledger, engine, lacking):
    books, user = ledger(engine), f"user_{secrets.token_hex(4)}"
    side, rights = "source" if lacking == "select" else "target", {"select", "insert", "update", "delete"} - {lacking}
    database = getattr(books, side)
    if engine == "postgres":
        database.sql(f"create user {user} password 'pw'; grant {', '.join(rights)} on t to {user}")
        database.sql("revoke create on schema public from public")
        if side == "target":
            database.sql(f"grant all on _tieout_control to {user}")
        if lacking == "update":
            database.sql(f"grant create on schema public to {user}")
    else:
        rights |= {"create", "drop"} - {lacking}
        database.sql(f"create user {user}@localhost identified by 'pw'")
        database.sql(f"grant {', '.join(rights)} on * to {user}@localhost")
    url = database.url.replace("//postgres@", f"//{user}:pw@").replace("//root@", f"//{user}:pw@")
    with pytest.raises(TieoutError, match=r"permission denied for|command denied to user") as raised:
        books.copy(**{side: url})
    assert not isinstance(raised.value, TransientError)
    assert books.state() == "old"
    books.recovers()
