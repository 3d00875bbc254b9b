"""The history store: run records, and the alerts that were raised about them."""

from tieout.history.alerts import Mute, UndeliveredAlert
from tieout.history.store import History
from tieout.history.summary import RunSummary

__all__ = ["History", "Mute", "RunSummary", "UndeliveredAlert"]
