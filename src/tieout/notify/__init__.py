"""Alerts: what is worth saying about a run, to whom, and getting it there."""

from tieout.notify.channels.contract import ChannelBrokenError, ChannelDownError, MessageRefusedError
from tieout.notify.digest import send_digest
from tieout.notify.endings import announce
from tieout.notify.message import Message
from tieout.notify.mutes import mute, unmute
from tieout.notify.sample import send_samples
from tieout.notify.watching import watch

__all__ = [
    "ChannelBrokenError",
    "ChannelDownError",
    "Message",
    "MessageRefusedError",
    "announce",
    "mute",
    "send_digest",
    "send_samples",
    "unmute",
    "watch",
]
