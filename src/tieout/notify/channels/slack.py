"""Slack, as Block Kit, through a bot's token or an incoming webhook."""

import logging
from collections.abc import Mapping
from html import escape
from typing import Any

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError

from tieout.notify.channels import ChannelBrokenError, ChannelDownError, MessageRefusedError, http_error
from tieout.notify.channels.config import ChannelConfig
from tieout.notify.channels.message import Message, clip, clip_all, links_as_text, utf16_units

_TRANSIENT = ("ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout")
_ABOUT_THE_MESSAGE = ("invalid_blocks", "msg_too_long", "msg_blocks_too_long", "no_text")
# The SDK's debug lines can hold the webhook's URL. This logger is outside the tree, so nothing switches it on.
_SILENT = logging.Logger("slack", logging.CRITICAL + 1)


def send(config: ChannelConfig, message: Message, thread: str | None) -> str | None:
    if config.get("token"):
        return _as_a_bot(config, message, thread)
    answer = WebhookClient(config.url(), **_options(config)).send_dict(payload(message))
    if answer.status_code != 200:
        raise http_error(answer.status_code, answer.body, _retry_after(answer.headers))
    if answer.body.strip() != "ok":
        # Slack redirects a mistyped webhook to a page of its documentation.
        raise ChannelBrokenError("the answer was not Slack's 'ok'. Check the webhook's URL")
    return None


def _as_a_bot(config: ChannelConfig, message: Message, thread: str | None) -> str:
    client = WebClient(config.token(), config.get("api_url") or WebClient.BASE_URL, **_options(config))
    # A reminder stays in the thread. A recovery is also broadcast to the channel.
    reply: dict[str, Any] = {"thread_ts": thread, "reply_broadcast": not message.reminder} if thread else {}
    try:
        answer = client.chat_postMessage(channel=config.need("to"), **payload(message), **reply)
    except SlackApiError as error:
        raise _channel_error(error.response) from None
    return thread or str(answer["ts"])


def _options(config: ChannelConfig) -> dict[str, Any]:
    """No retry handlers: the SDK's own would sleep for as long as Slack asks."""
    return {"timeout": config.timeout, "logger": _SILENT, "retry_handlers": [], "proxy": config.get("proxy")}


def _channel_error(response: Any) -> Exception:
    if isinstance(response, Mapping):  # the body was not JSON
        status, headers, code = response["status"], response["headers"], ""
    else:
        status, headers, code = response.status_code, response.headers, str(response.get("error") or "")
    if status != 200:
        return http_error(status, code, _retry_after(headers))
    if code in _TRANSIENT or not code:
        return ChannelDownError(code or "the answer was not JSON")
    return MessageRefusedError(code) if code.startswith(_ABOUT_THE_MESSAGE) else ChannelBrokenError(code)


def _retry_after(headers: Mapping[str, Any]) -> Any:
    return next((value for name, value in headers.items() if name.lower() == "retry-after"), None)


def payload(message: Message) -> dict[str, Any]:
    """Data goes only where Slack reads no markup. The budgets add up to under 10,000 characters."""
    title = _escaped(clip(message.signed_title, 150, _size))
    blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(title)}]
    for paragraph in clip_all(message.paragraphs[:40], 3000, 5000, _size):
        blocks.append({"type": "section", "text": _plain(_escaped(paragraph))})
    if message.commands:
        commands = {"type": "text", "text": clip("\n".join(message.commands), 800, _size)}
        blocks.append({"type": "rich_text", "elements": [{"type": "rich_text_preformatted", "elements": [commands]}]})
    if links := _links(message):
        blocks.append({"type": "context", "elements": links})
    return {"text": title, "blocks": blocks, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _links(message: Message) -> list[dict[str, Any]]:
    elements, room = [], 2500
    for link in (link for link in message.links[:9] if link.on_the_web):
        text = f"<{_escaped(link.url)}|{_escaped(link.label)}>"
        if (room := room - utf16_units(text)) >= 0:
            elements.append({"type": "mrkdwn", "text": text, "verbatim": True})
    if files := links_as_text(link for link in message.links if not link.on_the_web):
        elements.append(_plain(_escaped(clip(files, 1000, _size))))
    return elements


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _escaped(text: str) -> str:
    return escape(text, quote=False)


def _size(text: str) -> int:
    return utf16_units(_escaped(text))
