"""An alert's content, independent of the channel, and the helpers that keep its text plain and short."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, TypeAlias

from tieout.types.tolerance import Status

EventType: TypeAlias = Literal["failure", "warning", "success", "recovery", "late", "slow", "digest"]

LONGEST_LINE = 400
_ICONS: dict[Status, str] = {"pass": "✅", "warn": "⚠️", "fail": "❌", "error": "🛠️"}
# Control characters, the marks that reverse the direction of text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Link:
    label: str
    url: str

    @property
    def on_the_web(self) -> bool:
        """Chat services refuse links to files, and addresses of any length."""
        return re.fullmatch(r"https?://[^\s<>|\"]{1,900}", self.url) is not None


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Message:
    id: str  # the same on every try, so that a receiver can drop repeats
    event: EventType
    status: Status
    title: str
    paragraphs: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    pipelines: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    reminder: bool = False
    attachment: Attachment | None = None

    @property
    def signed_title(self) -> str:
        return f"{_ICONS[self.status]} {self.title}"

    @property
    def text(self) -> str:
        commands = "\n".join(f"$ {command}" for command in self.commands)
        return "\n\n".join(filter(None, (self.title, *self.paragraphs, commands, links_as_text(self.links))))


def links_as_text(links: Iterable[Link]) -> str:
    return "\n".join(f"{link.label}: {link.url}" for link in links)


def one_line(text: object, limit: int = LONGEST_LINE) -> str:
    """Flatten untrusted text to one line, with no control characters."""
    return clip(" ".join(_UNPRINTABLE.sub(" ", str(text)).split()), limit)


def clip(text: str, limit: int, size: Callable[[str], int] = len) -> str:
    """Cut text so that it fits as a service counts it, which may be after escaping or in bytes."""
    if size(text) <= limit:
        return text
    room = limit - size("…")
    for index, character in enumerate(text):
        room -= size(character)
        if room < 0:
            return text[:index] + "…"
    return text


def clip_all(texts: Iterable[str], each: int, total: int, size: Callable[[str], int] = len) -> list[str]:
    """As many texts as fit, in order, the last one cut."""
    kept = []
    for text in texts:
        if total < 20:
            break
        kept.append(clip(text, min(each, total), size))
        total -= size(kept[-1])
    return kept


def utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def rough_duration(span: timedelta) -> str:
    """'40 s', '12 min', '26 h', '3 days'."""
    seconds = max(round(span.total_seconds()), 0)
    units = (("s", 1, 120), ("min", 60, 7200), ("h", 3600, 172800))
    unit, size = next(((unit, size) for unit, size, limit in units if seconds < limit), ("days", 86400))
    return f"{round(seconds / size):,} {unit}"
