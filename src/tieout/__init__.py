"""Move tables under Apache Airflow, and publish only what ties out with its source."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tieout.api import compare, copy, demo, init, migrate, publish, run, status, undo
    from tieout.errors import TieoutError, TransientError
    from tieout.model.migration import Migration
    from tieout.model.record import RunRecord
    from tieout.model.runs import Runs

__version__ = "0.1.0"
__all__ = [
    "Migration",
    "RunRecord",
    "Runs",
    "TieoutError",
    "TransientError",
    "compare",
    "copy",
    "demo",
    "init",
    "migrate",
    "publish",
    "run",
    "status",
    "undo",
]
_HOMES = {
    "Migration": "model.migration",
    "RunRecord": "model.record",
    "Runs": "model.runs",
    "TieoutError": "errors",
    "TransientError": "errors",
}


def __getattr__(name: str) -> Any:
    """On first use, so that parsing a DAG and `tieout --help` stay quick."""
    if name not in __all__:
        raise AttributeError(f"module 'tieout' has no attribute '{name}'")
    return getattr(import_module(f"tieout.{_HOMES.get(name, 'api')}"), name)
