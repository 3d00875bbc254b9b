"""Sending the outbox's alerts: channels in parallel, each in order, and all within a bounded time."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from http.client import HTTPException
from importlib import import_module
from typing import cast

import msgspec
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, stop_before_delay

from tieout.errors import TieoutError
from tieout.history.alerts import Alert, Alerts
from tieout.model.record import now
from tieout.notify.channels import ChannelBrokenError, ChannelDownError, MessageRefusedError
from tieout.notify.channels.config import ChannelConfig
from tieout.notify.channels.message import Message, one_line
from tieout.notify.channels.redaction import redact

log = logging.getLogger("tieout.notify")

ATTEMPTS = 3
FIRST_WAIT = 0.5
# After a failure, the next callbacks do not wait on the channel again: the DAG processor gives them 50 s in all.
BACKOFF = timedelta(minutes=1)
LONGEST_BACKOFF = timedelta(hours=1)
GIVE_UP_AFTER = timedelta(days=3)
# So many messages in so many seconds. Teams answers 202 past its limit, so the limit is kept here.
RATE_LIMITS = {"slack": (5, 5), "telegram": (20, 60), "teams": (25, 300)}
_DELAYED = timedelta(minutes=5)
_START_UP = 5  # seconds, for importing an SDK


def in_parallel(configs: Iterable[ChannelConfig], work: Callable[[ChannelConfig], None]) -> None:
    """Run `work` for each channel in a daemon thread, so one that hangs can be abandoned."""

    def guarded(config: ChannelConfig) -> None:
        try:
            work(config)
        except Exception as error:
            log.warning("Channel '%s': %s", config.name, in_words(error))

    started = time.monotonic()
    threads = [(config, threading.Thread(target=guarded, args=[config], daemon=True)) for config in configs]
    for _, thread in threads:
        thread.start()
    for config, thread in threads:
        thread.join(max(started + _time_limit(config) - time.monotonic(), 0))
        if thread.is_alive():
            log.warning("Channel '%s' did not answer in time.", config.name)


def drain(outbox: Alerts, config: ChannelConfig) -> None:
    deadline = time.monotonic() + config.timeout
    while alert := outbox.claim(config.name, lease=timedelta(seconds=_time_limit(config)) + BACKOFF):
        wait = _rate_limit_wait(outbox, config)
        if time.monotonic() + wait > deadline:
            outbox.release(alert)
            return
        time.sleep(wait)
        thread = outbox.thread(alert.follows) if alert.follows else None
        try:
            thread = send(config, _message(alert), thread, deadline)
        except MessageRefusedError as error:
            log.warning("Channel '%s' refused an alert: %s", config.name, error)
            outbox.failed(alert, str(error), give_up=True)
        except TieoutError as error:
            log.warning("Channel '%s': %s. The alert is kept, and will be sent later.", config.name, error)
            asked = timedelta(seconds=min(getattr(error, "retry_after", 0), LONGEST_BACKOFF.total_seconds()))
            outbox.failed(alert, str(error), give_up=False, backoff=asked or BACKOFF)
            return
        else:
            outbox.delivered(alert, thread)


def send(
    config: ChannelConfig, message: Message, thread: str | None = None, deadline: float | None = None
) -> str | None:
    """Send one message, retrying until the deadline. The errors that it raises hold no secret."""
    seconds = config.timeout if deadline is None else deadline - time.monotonic()
    retrying = Retrying(
        retry=retry_if_exception_type(ChannelDownError),
        stop=stop_after_attempt(ATTEMPTS) | stop_before_delay(seconds),
        wait=_retry_wait,
        reraise=True,
    )
    return retrying(_send_once, config, message, thread)


def in_words(error: Exception) -> str:
    """An error as one line, with the channels' secrets redacted."""
    words = str(error) if isinstance(error, TieoutError) else f"{type(error).__name__}: {error}"
    return one_line(redact(words)).rstrip(".")


def _send_once(config: ChannelConfig, message: Message, thread: str | None) -> str | None:
    if config.problem:
        raise ChannelBrokenError(config.problem)
    problem: TieoutError
    try:
        channel = import_module(f"tieout.notify.channels.{config.settings.type}")
        return cast(str | None, channel.send(config, message, thread))
    except MessageRefusedError as error:
        problem = MessageRefusedError(in_words(error))
    except (ChannelDownError, OSError, HTTPException) as error:
        problem = ChannelDownError(in_words(error), getattr(error, "retry_after", 0))
    except Exception as error:
        problem = ChannelBrokenError(in_words(error))
    raise problem  # out here, so that the SDK's own error is not chained to it


def _retry_wait(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
    return float(asked or FIRST_WAIT * 2 ** (state.attempt_number - 1))


def _time_limit(config: ChannelConfig) -> float:
    return 2 * config.timeout + _START_UP


def _rate_limit_wait(outbox: Alerts, config: ChannelConfig) -> float:
    if config.settings.type not in RATE_LIMITS:
        return 0
    most, seconds = RATE_LIMITS[config.settings.type]
    start = now() - timedelta(seconds=seconds)
    recent = outbox.deliveries(config.name, since=start)
    return (recent[-most] - start).total_seconds() if len(recent) >= most else 0


def _message(alert: Alert) -> Message:
    message = msgspec.json.decode(alert.message, type=Message)
    if now() - alert.created_at < _DELAYED:
        return message
    note = f"Delivered late: this was raised at {alert.created_at:%Y-%m-%d %H:%M} UTC."
    return replace(message, paragraphs=(note, *message.paragraphs))
