"""Getting stored alerts out: every channel at once, each in order, and all within a bounded time."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from http.client import HTTPException

import msgspec
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, stop_before_delay

from tieout.errors import TieoutError
from tieout.history.alerts import Alert, Alerts
from tieout.model.record import now
from tieout.notify.channels import open_channel
from tieout.notify.channels.contract import ChannelBrokenError, ChannelDownError, MessageRefusedError
from tieout.notify.channels.setup import Setup
from tieout.notify.message import Message, one_line
from tieout.notify.secrecy import blanked

log = logging.getLogger("tieout.notify")

ATTEMPTS = 3
FIRST_WAIT = 0.5
# After a failure, the next callbacks do not wait on the channel again: the DAG processor gives them 50 s in all.
REST = timedelta(minutes=1)
LONGEST_REST = timedelta(hours=1)
GIVE_UP_AFTER = timedelta(days=3)
# So many messages in so many seconds. Teams answers 202 past its limit, so it cannot be left to say so.
RATES = {"slack": (5, 5), "telegram": (20, 60), "teams": (25, 300)}
_DELAYED = timedelta(minutes=5)
_START_UP = 5  # seconds, for importing an SDK


def side_by_side(setups: Iterable[Setup], work: Callable[[Setup], None]) -> None:
    """A channel that hangs is left behind. Its thread is a daemon, so it keeps no process alive."""

    def guarded(setup: Setup) -> None:
        try:
            work(setup)
        except Exception as error:
            log.warning("Channel '%s': %s", setup.name, in_words(error))

    started = time.monotonic()
    threads = [(setup, threading.Thread(target=guarded, args=[setup], daemon=True)) for setup in setups]
    for _, thread in threads:
        thread.start()
    for setup, thread in threads:
        thread.join(max(started + _longest(setup) - time.monotonic(), 0))
        if thread.is_alive():
            log.warning("Channel '%s' did not answer in time.", setup.name)


def drain(outbox: Alerts, setup: Setup) -> None:
    deadline = time.monotonic() + setup.timeout
    while alert := outbox.claim(setup.name, lease=timedelta(seconds=_longest(setup)) + REST):
        wait = _pause(outbox, setup)
        if time.monotonic() + wait > deadline:
            outbox.release(alert)
            return
        time.sleep(wait)
        thread = outbox.thread(alert.follows) if alert.follows else None
        try:
            thread = send(setup, _message(alert), thread, deadline)
        except MessageRefusedError as error:
            log.warning("Channel '%s' refused an alert: %s", setup.name, error)
            outbox.failed(alert, str(error), give_up=True)
        except TieoutError as error:
            log.warning("Channel '%s': %s. The alert is kept, and will be sent later.", setup.name, error)
            asked = timedelta(seconds=min(getattr(error, "retry_after", 0), LONGEST_REST.total_seconds()))
            outbox.failed(alert, str(error), give_up=False, rest=asked or REST)
            return
        else:
            outbox.delivered(alert, thread)


def send(setup: Setup, message: Message, thread: str | None = None, deadline: float | None = None) -> str | None:
    """No new try starts after the deadline. The errors that leave here hold no secret."""
    seconds = setup.timeout if deadline is None else deadline - time.monotonic()
    retrying = Retrying(
        retry=retry_if_exception_type(ChannelDownError),
        stop=stop_after_attempt(ATTEMPTS) | stop_before_delay(seconds),
        wait=_wait,
        reraise=True,
    )
    return retrying(_send_once, setup, message, thread)


def in_words(error: Exception) -> str:
    words = str(error) if isinstance(error, TieoutError) else f"{type(error).__name__}: {error}"
    return one_line(blanked(words)).rstrip(".")


def _send_once(setup: Setup, message: Message, thread: str | None) -> str | None:
    if setup.problem:
        raise ChannelBrokenError(setup.problem)
    problem: TieoutError
    try:
        return open_channel(setup).send(message, thread)
    except MessageRefusedError as error:
        problem = MessageRefusedError(in_words(error))
    except (ChannelDownError, OSError, HTTPException) as error:
        problem = ChannelDownError(in_words(error), getattr(error, "retry_after", 0))
    except Exception as error:
        problem = ChannelBrokenError(in_words(error))
    raise problem  # out here, so that the SDK's own error is not chained to it


def _wait(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
    return float(asked or FIRST_WAIT * 2 ** (state.attempt_number - 1))


def _longest(setup: Setup) -> float:
    return 2 * setup.timeout + _START_UP


def _pause(outbox: Alerts, setup: Setup) -> float:
    if setup.settings.type not in RATES:
        return 0
    most, seconds = RATES[setup.settings.type]
    start = now() - timedelta(seconds=seconds)
    recent = outbox.deliveries(setup.name, since=start)
    return (recent[-most] - start).total_seconds() if len(recent) >= most else 0


def _message(alert: Alert) -> Message:
    message = msgspec.json.decode(alert.message, type=Message)
    if now() - alert.created_at < _DELAYED:
        return message
    note = f"Delivered late: this was raised at {alert.created_at:%Y-%m-%d %H:%M} UTC."
    return replace(message, paragraphs=(note, *message.paragraphs))
