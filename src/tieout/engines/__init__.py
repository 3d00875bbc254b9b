"""One engine per system, each loaded on first use."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tieout.config.address import Address
from tieout.engines.capabilities import capabilities
from tieout.engines.protocols import Engine
from tieout.errors import ConfigError

# Each engine's class, and the class of the session or store that it works through.
_CLASSES = {
    "postgres": ("postgres.engine.PostgresEngine", "postgres.session.PostgresSession"),
    "mysql": ("sql.engine.SqlEngine", "mysql.session.MySqlSession"),
    "mssql": ("sql.engine.SqlEngine", "mssql.session.SqlServerSession"),
    "sqlite": ("sql.engine.SqlEngine", "sqlite.session.SqliteSession"),
    "duckdb": ("sql.engine.SqlEngine", "duckdb.session.DuckDbSession"),
    "folder": ("files.engine.FileEngine", "folder.Folder"),
    "s3": ("files.engine.FileEngine", "s3.Bucket"),
    "maxcompute": ("maxcompute.engine.MaxComputeEngine", None),
    "http": ("http.engine.HttpEngine", None),
    "hook": ("hook.engine.HookEngine", None),
}
_OPTIONAL_DRIVERS = {
    "mssql": ("mssql_python", "SQL Server needs its driver. Run: pip install mssql-python"),
    "maxcompute": ("odps", "MaxCompute needs its driver. Run: pip install pyodps"),
}


def connect(address: Address, write: bool = False) -> Engine:
    """Without `write`, the engine is opened read-only, and all its sources see one snapshot."""
    driver, advice = _OPTIONAL_DRIVERS.get(address.engine, (None, None))
    if driver and not find_spec(driver):
        raise ConfigError(f"{address.label}: {advice}")
    if address.iam:  # a token lasts 15 minutes, so each connection gets its own
        address = _load("aws.with_iam_token")(address)
    engine, inner = _CLASSES[address.engine]
    new_engine: Callable[..., Engine] = _load(engine)
    if not inner:
        return new_engine(address)
    if capabilities(address).section == "file":
        return new_engine(_load(inner)(address))
    return new_engine(_load(inner)(address, write), write)


def _load(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"tieout.engines.{module}"), name)


def is_absent(address: Address) -> bool:
    """True of an embedded database that no run has created yet."""
    return capabilities(address).embedded and not Path(address.database).exists()


@contextmanager
def connected(source: Address, target: Address, write: bool) -> Iterator[tuple[Engine, Engine]]:
    """Both ends of a transfer. An embedded database that is both is opened once, as it would lock itself out."""
    one_file = capabilities(source).embedded and Path(source.database).resolve() == Path(target.database).resolve()
    if write and one_file and source.engine == target.engine:
        with closing(connect(target, write)) as writing:
            yield writing.reader(), writing
    else:
        with closing(connect(source)) as reading, closing(connect(target, write)) as other:
            yield reading, other
