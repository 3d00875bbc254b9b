"""One engine per system, each loaded on first use."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

from tieout.config.address import Address
from tieout.engines.capabilities import capabilities
from tieout.engines.protocols import Engine


def connect(address: Address, write: bool = False) -> Engine:
    """Without `write`, the engine is opened read-only, and all its sources see one snapshot."""
    engine: Engine = import_module(f"tieout.engines.{address.engine}").connect(address, write)
    return engine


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
