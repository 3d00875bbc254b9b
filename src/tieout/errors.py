"""Errors that users can act on. Each message says where, what, and what to do."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class TieoutError(Exception):
    """The work could not be done, and trying again will not help."""

    record: Any = None  # the run's record, where it got far enough to have one


class TransientError(TieoutError):
    """A network, lock or server fault that may pass, so Airflow retries it."""


class ConfigError(TieoutError):
    """A mistake in a pipeline, a suite, a check or a call. Alerts show it whole, so it quotes no row's value."""


class SnapshotLostError(TieoutError):
    """The snapshot that several ranges share has ended, so all of them must be read again."""


class RejectedError(TieoutError):
    """An engine would not store a row. The text is the server's, and can quote values."""


class UnstorableError(TieoutError):
    """A row that the target will not store, narrowed down to a column where one is at fault."""

    def __init__(self, column: str | None, row: Mapping[str, str | None], reason: str) -> None:
        super().__init__(f"the target cannot store a value{f' of {column}' if column else ''}")
        self.column = column
        self.row = row
        self.reason = reason


class RefusedError(TieoutError):
    """Publishing would harm the target. This is a failed check, not a fault of the system."""

    def __init__(self, guard: str, summary: str, example: str | None = None) -> None:
        super().__init__(summary)
        self.guard = guard
        self.example = example


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the list."""
    names = list(known)
    by_lower = {name.lower(): name for name in names}
    if nearest := get_close_matches(word.lower(), by_lower, n=1):
        return f" Did you mean '{by_lower[nearest[0]]}'?"
    if not names:
        return ""
    return f" Known: {', '.join(names[:12])}{', …' if len(names) > 12 else '.'}"
