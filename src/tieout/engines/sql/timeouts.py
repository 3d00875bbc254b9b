"""Timeouts for locks and statements, and aborting a call that exceeds them."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tieout.errors import ConfigError

LOCK_SECONDS = 60
ANSWER_SECONDS = 3600  # a server that works on a large table is as silent as one that has hung
_ABORTS = 50  # a tenth of a second apart


def lock_seconds() -> int:
    """How long to wait for another session's lock."""
    return _seconds("TIEOUT_LOCK_TIMEOUT", LOCK_SECONDS)


def answer_seconds() -> int:
    """How long to wait for one statement, or for one batch of rows."""
    return _seconds("TIEOUT_ANSWER_TIMEOUT", ANSWER_SECONDS)


def _seconds(variable: str, default: int) -> int:
    setting = os.environ.get(variable) or str(default)
    if not setting.isdecimal() or not 0 < int(setting) <= 2_000_000:  # servers count milliseconds in 31 bits
        raise ConfigError(f"{variable} is '{setting}'. Give a whole number of seconds, from 1 to 2,000,000.")
    return int(setting)


class Watchdog:
    """Lets one thread at a time use a connection, and aborts a call that takes too long."""

    def __init__(self, abort: Callable[[], None]) -> None:
        self.seconds, self.expired = answer_seconds(), False
        self._abort, self._busy = abort, threading.RLock()

    @contextmanager
    def call(self) -> Iterator[None]:
        timer = threading.Timer(self.seconds, self._expire)
        timer.daemon = True
        with self._busy:
            timer.start()
            try:
                yield
            finally:
                timer.cancel()

    def once_idle(self, close: Callable[[], None]) -> None:
        """After a signal, another thread may still be inside the driver. Closing under it can crash the process."""
        for _ in range(_ABORTS):
            if self._busy.acquire(timeout=0.1):
                try:
                    return close()
                finally:
                    self._busy.release()
            self._abort()
        return None

    def _expire(self) -> None:
        self.expired = True
        self._abort()


class SocketHandle:
    """A second handle on a driver's socket. Cutting it wakes whichever thread waits there."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=os.dup(descriptor))

    def cut(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()
