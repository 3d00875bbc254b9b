"""Keeping both ends of a transfer busy at once."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def in_background(work: Callable[[], Item]) -> Future[Item]:
    """On a daemon thread, so that Ctrl-C does not wait for a server that has hung."""
    future: Future[Item] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Stop:
    """Lets one side's failure end the other side's reading."""

    def __init__(self) -> None:
        self._set = False

    def set(self) -> None:
        self._set = True

    def until_set(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if self._set:
                return
            yield item


def together(stop: Stop, *works: Callable[[], object]) -> None:
    futures = [in_background(work) for work in works]
    try:
        done, _ = wait(futures, return_when=FIRST_EXCEPTION)
    finally:
        stop.set()
    wait(futures)  # no connection may be closed under a thread that is using it
    for future in done:
        future.result()


@contextmanager
def ahead(items: Iterable[Item]) -> Iterator[Iterator[Item]]:
    """Prepare the next item while the caller works on this one."""
    remaining = iter(items)

    def step() -> list[Item]:
        return list(islice(remaining, 1))

    coming = in_background(step)

    def taken() -> Iterator[Item]:
        nonlocal coming
        while found := coming.result():
            coming = in_background(step)
            yield found[0]

    try:
        yield taken()
    except Exception:
        wait([coming])
        raise
