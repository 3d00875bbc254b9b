"""One snapshot of a source, kept open while table after table is read from it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tieout.engines.protocols import Engine
from tieout.engines.sql.engine import SqlEngine
from tieout.errors import TieoutError


@contextmanager
def borrowed(engine: Engine) -> Iterator[Engine]:
    """A table that fails leaves rows unread, or an aborted transaction. Neither may harm the next table."""
    assert isinstance(engine, SqlEngine)
    session = engine.in_snapshot()
    session.execute("SAVEPOINT next_table")
    session.open_streams = []

    def recover() -> None:
        with suppress(TieoutError):  # a lost connection fails the next table too, which says so
            for stream in session.open_streams or ():
                while _has_more(engine, stream):
                    pass
        with suppress(TieoutError):
            session.execute("ROLLBACK TO SAVEPOINT next_table", "RELEASE SAVEPOINT next_table")

    try:
        yield engine
    except Exception:
        recover()
        raise
    recover()


def _has_more(engine: SqlEngine, stream: Iterator[object]) -> bool:
    with engine.session.errors():
        return next(stream, None) is not None
