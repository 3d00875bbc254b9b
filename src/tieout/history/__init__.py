"""The history store: run records, and the alerts that were raised about them."""

from tieout.history.alerts import Mute, UndeliveredAlert
from tieout.history.record_format import RunSummary
from tieout.history.store import History

__all__ = ["History", "Mute", "RunSummary", "UndeliveredAlert"]
