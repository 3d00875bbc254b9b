"""Microsoft Teams, as an Adaptive Card posted to a Workflows webhook."""

import json
from typing import Any

from tieout.notify.channels.config import ChannelConfig
from tieout.notify.channels.message import Message, clip, clip_all, links_as_text
from tieout.notify.channels.webhook import post
from tieout.types.tolerance import Status

_COLOURS: dict[Status, str] = {"pass": "Good", "warn": "Warning", "fail": "Attention", "error": "Attention"}
_MOST_LINES = 45


def send(config: ChannelConfig, message: Message, thread: str | None) -> None:
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card(message)}
    post(config, {"type": "message", "attachments": [attachment]})


def card(message: Message) -> dict[str, Any]:
    """The budgets keep it near 20 KB. Teams accepts a card of over 28 KB, and then drops it."""
    title = clip(message.signed_title, 800, _size)
    lines = [line for text in clip_all(message.paragraphs, 7000, 7000, _size) for line in _lines(text)]
    body = [*_lines(title, weight="Bolder", size="Medium", color=_COLOURS[message.status]), *lines[:_MOST_LINES]]
    body += _lines(clip("\n".join(message.commands[:5]), 1000, _size), fontType="Monospace")
    body += _lines(
        clip(links_as_text(link for link in message.links if not link.on_the_web), 1000, _size), isSubtle=True
    )
    web = [link for link in message.links if link.on_the_web and link.url.isascii()]
    return {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": body,
        "actions": [{"type": "Action.OpenUrl", "title": clip(one.label, 60, _size), "url": one.url} for one in web[:5]],
    }


def _lines(text: str, **style: object) -> list[dict[str, Any]]:
    """A TextRun is the one element that renders no Markdown. It does not break lines either."""
    return [
        {
            "type": "RichTextBlock",
            "spacing": "None" if number else "Medium",
            "inlines": [{"type": "TextRun", "text": line, **style}],
        }
        for number, line in enumerate(text.splitlines())
    ]


def _size(text: str) -> int:
    return len(json.dumps(text)) - 2
