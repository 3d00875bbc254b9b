"""A message as plain JSON, for in-house systems."""

from dataclasses import replace
from typing import Any

import httpx
import msgspec

from tieout.notify.channels.contract import ChannelDownError, http_error
from tieout.notify.channels.setup import Setup
from tieout.notify.message import Message


class Webhook:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def send(self, message: Message, thread: str | None) -> str:
        fields = msgspec.to_builtins(replace(message, attachment=None))
        del fields["attachment"]
        headers = {"Idempotency-Key": message.id}
        if self._setup.get("token"):
            headers["Authorization"] = f"Bearer {self._setup.token()}"
        post(self._setup, {**fields, "incident": thread or message.id, "text": message.text}, headers)
        return thread or message.id


def post(setup: Setup, body: dict[str, Any], headers: dict[str, str] | None = None) -> None:
    """Redirects are not followed: they would carry the message to a place that nobody named."""
    try:
        answer = httpx.post(setup.url(), json=body, headers=headers, timeout=setup.timeout, verify=setup.tls())
    except httpx.TransportError as error:
        raise ChannelDownError(f"{type(error).__name__}: {error}") from None
    if not answer.is_success:
        raise http_error(answer.status_code, answer.reason_phrase, answer.headers.get("Retry-After"))
