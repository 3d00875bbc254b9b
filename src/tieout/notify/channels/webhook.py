"""A message as plain JSON, for in-house systems."""

from dataclasses import replace
from typing import Any

import httpx
import msgspec

from tieout.notify.channels import ChannelDownError, http_error
from tieout.notify.channels.config import ChannelConfig
from tieout.notify.channels.message import Message


def send(config: ChannelConfig, message: Message, thread: str | None) -> str:
    fields = msgspec.to_builtins(replace(message, attachment=None))
    del fields["attachment"]
    headers = {"Idempotency-Key": message.id}
    if config.get("token"):
        headers["Authorization"] = f"Bearer {config.token()}"
    post(config, {**fields, "incident": thread or message.id, "text": message.text}, headers)
    return thread or message.id


def post(config: ChannelConfig, body: dict[str, Any], headers: dict[str, str] | None = None) -> None:
    """Redirects are not followed: they would carry the message to a place that nobody named."""
    try:
        answer = httpx.post(config.url(), json=body, headers=headers, timeout=config.timeout, verify=config.tls())
    except httpx.TransportError as error:
        raise ChannelDownError(f"{type(error).__name__}: {error}") from None
    if not answer.is_success:
        raise http_error(answer.status_code, answer.reason_phrase, answer.headers.get("Retry-After"))
