"""Alibaba Cloud's MaxCompute, through pyodps."""

from importlib.util import find_spec

from tieout.config.address import Address
from tieout.engines.protocols import Engine
from tieout.errors import ConfigError


def connect(address: Address, write: bool) -> Engine:
    if not find_spec("odps"):
        raise ConfigError(f"{address.label}: MaxCompute needs its driver. Run: pip install pyodps")
    from tieout.engines.maxcompute.engine import MaxComputeEngine

    return MaxComputeEngine(address)
