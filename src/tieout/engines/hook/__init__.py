"""Any other database that Airflow has a `DbApiHook` for, as a source."""

from tieout.config.address import Address
from tieout.engines.hook.engine import HookEngine


def connect(address: Address, write: bool) -> HookEngine:
    return HookEngine(address)
