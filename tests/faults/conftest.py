import pytest
from faults.ledger import Ledger


@pytest.fixture
def ledger(database):
    """`ledger("mysql")` gives a source and a target on that engine, with changes waiting to be moved."""

    def make(engine, mode="incremental", source=None, rows=200, width=8):
        return Ledger.opened(database(source or engine), database(engine), mode, rows, width)

    return make
