"""Telegram, through a bot."""

import asyncio
import re
from datetime import timedelta
from html import escape

from telegram import Bot, LinkPreviewOptions, ReplyParameters, error
from telegram.request import HTTPXRequest

from tieout.notify.channels import ChannelBrokenError, ChannelDownError, MessageRefusedError
from tieout.notify.channels.config import ChannelConfig
from tieout.notify.channels.message import Link, Message, clip, clip_all, links_as_text, utf16_units

# Telegram makes mentions and bot commands of these by itself, except inside code.
_LIVE_WORD = re.compile(r"((?<!\w)@\w+|(?<!\S)/\w+)")
_ABOUT_THE_MESSAGE = ("too long", "parse entities", "text is empty")


def send(config: ChannelConfig, message: Message, thread: str | None) -> str:
    try:
        return asyncio.run(_send(config, message, thread))
    except error.InvalidToken:
        raise ChannelBrokenError("Telegram does not know this token") from None
    except error.RetryAfter as limit:
        wait = limit.retry_after
        seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
        raise ChannelDownError("too many requests", seconds) from None
    except error.BadRequest as refusal:  # before NetworkError, of which it is a kind
        about_it = any(sign in refusal.message.lower() for sign in _ABOUT_THE_MESSAGE)
        raise (MessageRefusedError if about_it else ChannelBrokenError)(refusal.message) from None
    except error.Forbidden as refusal:
        raise ChannelBrokenError(refusal.message) from None
    except error.TelegramError as fault:
        raise ChannelDownError(fault.message) from None


async def _send(config: ChannelConfig, message: Message, thread: str | None) -> str:
    wait = config.timeout
    token, chat, topic = config.token(), config.need("to"), config.get("topic")
    base_url = (config.get("api_url") or "https://api.telegram.org").rstrip("/").removesuffix("/bot") + "/bot"

    async def post(to: str | int) -> int:
        sent = await bot.send_message(
            to,
            html(message),
            parse_mode="HTML",
            link_preview_options=LinkPreviewOptions(is_disabled=True),
            message_thread_id=int(topic) if topic else None,
            reply_parameters=ReplyParameters(int(thread), allow_sending_without_reply=True) if thread else None,
        )
        return sent.message_id

    # Entering the request, and not the bot, spares a call to getMe.
    async with HTTPXRequest(read_timeout=wait, write_timeout=wait, connect_timeout=wait) as request:
        bot = Bot(token, base_url, request=request, get_updates_request=request)
        try:
            number = await post(chat)
        except error.ChatMigrated as moved:  # the group became a supergroup
            number = await post(moved.new_chat_id)
    return thread or str(number)


def html(message: Message) -> str:
    """Cut first and escaped after: the limit of 4,096 counts what is left once the markup is read."""
    blocks = [f"<b>{_text(clip(message.signed_title, 200, utf16_units))}</b>"]
    blocks += map(_text, clip_all(message.paragraphs[:40], 2400, 2400, utf16_units))
    if message.commands:
        blocks.append("<pre>" + escape(clip("\n".join(message.commands), 500, utf16_units)) + "</pre>")
    web = [link for link in message.links[:6] if _can_link(link)]
    blocks.append(
        " · ".join(f'<a href="{escape(one.url)}">{escape(clip(one.label, 50, utf16_units))}</a>' for one in web)
    )
    blocks.append(_text(clip(links_as_text(link for link in message.links if not _can_link(link)), 500, utf16_units)))
    return "\n\n".join(filter(None, blocks))


def _can_link(link: Link) -> bool:
    """Telegram drops a link whose host has no dot, such as localhost, and leaves only its label."""
    return link.on_the_web and "." in re.split(r"[/?#]", link.url)[2]


def _text(text: str) -> str:
    return _LIVE_WORD.sub(r"<code>\1</code>", escape(text, quote=False))
