"""Errors that users can act on. Each message says where, what, and what to do, and each error carries its kind."""

import errno
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from enum import StrEnum
from typing import Any, ClassVar, Self


class ErrorKind(StrEnum):
    """What went wrong. It is set where the error arises, from a driver's code or an exception's class."""

    SETUP = "setup"  # a mistake in settings or SQL, or something named that does not exist
    PERMISSION = "permission"
    NETWORK = "network"
    TIMEOUT = "timeout"
    LOCKED = "locked"
    DISK_FULL = "disk_full"
    OUT_OF_MEMORY = "out_of_memory"
    TRANSIENT = "transient"  # any other fault that a retry may clear
    OVERTAKEN = "overtaken"  # the target changed between staging and publishing
    INTERRUPTED = "interrupted"  # by a signal, or by Airflow
    DATA = "data"  # a value that could not be read, converted or stored
    OTHER = "other"

    @property
    def may_quote_rows(self) -> bool:
        return self in (ErrorKind.DATA, ErrorKind.OTHER)


class TieoutError(Exception):
    """The work could not be done, and trying again will not help.

    `place` is the connection or store that failed. `summary` words the error without any row's value, for alerts and
    for pipelines with masks; it is needed only where the kind says that the message may quote one.
    """

    default_kind: ClassVar[ErrorKind] = ErrorKind.OTHER
    record: Any = None  # the run's record, where it got far enough to have one

    def __init__(self, message: str, kind: ErrorKind | None = None, *, place: str = "", summary: str = "") -> None:
        super().__init__(message)
        self.kind, self.place, self._summary = kind or self.default_kind, place, summary

    @property
    def summary(self) -> str:
        """Never holds a row's values."""
        if self._summary or not self.kind.may_quote_rows:
            return self._summary or str(self)
        what = "a value was rejected" if self.kind is ErrorKind.DATA else "an error"
        return f"{self.place}{': ' if self.place else ''}{what}, whose text is left out as it may quote a row."

    def masked(self) -> Self:
        """This error, with its summary as its message."""
        self.args = (self.summary,)
        self._summary = self.args[0]
        return self


class TransientError(TieoutError):
    """A network, lock or server fault that a retry may clear, so Airflow retries it."""

    default_kind = ErrorKind.TRANSIENT


class ConfigError(TieoutError):
    """A mistake in a pipeline, a suite, a check or a call. One that quotes a row's value has the kind DATA."""

    default_kind = ErrorKind.SETUP


class RangesLostError(TieoutError):
    """A table cannot be staged range by range after all, as when their snapshot has ended. It is read again whole."""

    default_kind = ErrorKind.TRANSIENT


class OvertakenError(TieoutError):
    """The rows that a run covers changed after it read them. That is no mismatch: it must be staged again."""

    default_kind = ErrorKind.OVERTAKEN

    def __init__(self, reason: str) -> None:
        super().__init__(f"Overtaken: {reason}. Run again.")


class RejectedError(TieoutError):
    """An engine would not store a row. The text is the server's, and can quote values."""

    default_kind = ErrorKind.DATA


class UnstorableError(TieoutError):
    """A row that the target will not store, narrowed down to a column where one is at fault."""

    def __init__(self, column: str | None, row: Mapping[str, str | None], reason: str) -> None:
        message = f"the target cannot store a value{f' of {column}' if column else ''}"
        super().__init__(message, ErrorKind.DATA, summary=message)
        self.column = column
        self.row = row
        self.reason = reason


class RefusedError(TieoutError):
    """Publishing would harm the target. This is a failed check, not a fault of the system."""

    def __init__(self, guard: str, summary: str, example: str | None = None) -> None:
        super().__init__(summary, summary=summary)
        self.guard = guard
        self.example = example
        self.run_id: str | None = None  # whose table was refused, where several are published together


def kind_of(error: BaseException) -> ErrorKind:
    """The kind of any exception, from its class and its `errno`."""
    if isinstance(error, TieoutError):
        return error.kind
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ErrorKind.DISK_FULL
    by_class = {
        TimeoutError: ErrorKind.TIMEOUT,
        ConnectionError: ErrorKind.NETWORK,
        PermissionError: ErrorKind.PERMISSION,
        MemoryError: ErrorKind.OUT_OF_MEMORY,
        Exception: ErrorKind.OTHER,
    }
    return next((kind for known, kind in by_class.items() if isinstance(error, known)), ErrorKind.INTERRUPTED)


def error_of_kind(
    kind: ErrorKind, message: str, place: str = "", otherwise: type[TieoutError] = TieoutError
) -> TieoutError:
    """A TransientError if a retry may clear this kind of error."""
    is_lasting = kind.may_quote_rows or kind in (ErrorKind.SETUP, ErrorKind.PERMISSION)
    return (otherwise if is_lasting else TransientError)(message, kind, place=place)


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Name the connection or store in which the errors of this block arise."""
    try:
        yield
    except TieoutError as error:
        error.place = place
        raise


def disk_error(error: OSError, message: str, place: str = "") -> TieoutError:
    if (kind := kind_of(error)) is ErrorKind.OTHER:
        kind = ErrorKind.TRANSIENT if error.errno in (errno.EIO, errno.ESTALE, errno.EMFILE) else ErrorKind.SETUP
    return error_of_kind(kind, message, place, ConfigError)


def data_error(before: str, quoted: object, after: str = "", instead: str = "a value") -> ConfigError:
    """An error whose message quotes data between `before` and `after`. Its summary has `instead` in that place."""
    return ConfigError(f"{before}{quoted}{after}", ErrorKind.DATA, summary=f"{before}{instead}{after}".rstrip())


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the list."""
    names = list(known)
    by_lower = {name.lower(): name for name in names}
    if nearest := get_close_matches(word.lower(), by_lower, n=1):
        return f" Did you mean '{by_lower[nearest[0]]}'?"
    if not names:
        return ""
    return f" Known: {', '.join(names[:12])}{', …' if len(names) > 12 else '.'}"
