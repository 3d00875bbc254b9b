"""Alerts: routing, grouping into incidents, rendering and delivery."""

from tieout.notify.channels import ChannelBrokenError, ChannelDownError, MessageRefusedError
from tieout.notify.channels.message import Message
from tieout.notify.delivery import in_words
from tieout.notify.digest import send_digest
from tieout.notify.dispatch import announce, never_raising
from tieout.notify.monitor import watch
from tieout.notify.mutes import mute, unmute
from tieout.notify.sample_alerts import send_samples

__all__ = [
    "ChannelBrokenError",
    "ChannelDownError",
    "Message",
    "MessageRefusedError",
    "announce",
    "in_words",
    "mute",
    "never_raising",
    "send_digest",
    "send_samples",
    "unmute",
    "watch",
]
