"""One module for each way to reach people. Each is imported only when there is something to send."""

from collections.abc import Callable
from importlib import import_module

from tieout.notify.channels.contract import Channel
from tieout.notify.channels.setup import Setup

_CLASSES = {
    "slack": "Slack",
    "telegram": "Telegram",
    "email": "Email",
    "teams": "Teams",
    "webhook": "Webhook",
    "console": "Console",
    "python": "UsersClass",
}


def open_channel(setup: Setup) -> Channel:
    kind = setup.settings.type
    build: Callable[[Setup], Channel] = getattr(import_module(f"{__name__}.{kind}"), _CLASSES[kind])
    return build(setup)
