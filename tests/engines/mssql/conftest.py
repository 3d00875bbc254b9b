import threading
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from engines.mssql.stand_in import StandIn
from pysqlbridge.certificate import self_signed
from pysqlbridge.logins import Login, LoginStore
from pysqlbridge.server import BridgeServer

PASSWORD = "p;w}d={ 1"


@pytest.fixture(scope="session")
def certificate():
    return self_signed()


@pytest.fixture
def listening(certificate):
    """`listening(handler)` gives the URL of a server on loopback that answers with it."""
    with ExitStack() as stack:

        def start(handler):
            logins = LoginStore([Login("etl", PASSWORD, hashed=False)])
            server = stack.enter_context(BridgeServer("127.0.0.1", 0, certificate, handler, logins=logins))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"mssql://etl:{quote(PASSWORD)}@127.0.0.1:{server.address[1]}/erp?TrustServerCertificate=yes"

        yield start


@pytest.fixture
def sql_server(listening):
    stand_in = StandIn()
    stand_in.url = listening(stand_in)
    return stand_in
