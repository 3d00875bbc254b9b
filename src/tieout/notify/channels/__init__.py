"""One module for each type of channel. Each is imported only when there is something to send."""

from collections.abc import Callable
from importlib import import_module

from tieout.notify.channels.config import ChannelConfig
from tieout.notify.channels.protocol import Channel

_CLASSES = {
    "slack": "Slack",
    "telegram": "Telegram",
    "email": "Email",
    "teams": "Teams",
    "webhook": "Webhook",
    "console": "Console",
    "python": "CustomChannel",
}


def open_channel(config: ChannelConfig) -> Channel:
    kind = config.settings.type
    build: Callable[[ChannelConfig], Channel] = getattr(import_module(f"{__name__}.{kind}"), _CLASSES[kind])
    return build(config)
