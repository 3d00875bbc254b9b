"""A message, before any channel has dressed it. All of its text is plain."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from tieout.types.tolerance import Status

Event: TypeAlias = Literal["failure", "warning", "success", "recovery", "late", "slow", "digest"]

LONGEST_LINE = 400
_SIGNS: dict[Status, str] = {"pass": "✅", "warn": "⚠️", "fail": "❌", "error": "🛠️"}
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
    event: Event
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
        return f"{_SIGNS[self.status]} {self.title}"

    @property
    def text(self) -> str:
        commands = "\n".join(f"$ {command}" for command in self.commands)
        return "\n\n".join(filter(None, (self.title, *self.paragraphs, commands, spelled_out(self.links))))


def spelled_out(links: Iterable[Link]) -> str:
    return "\n".join(f"{link.label}: {link.url}" for link in links)


def one_line(text: object, limit: int = LONGEST_LINE) -> str:
    """A name or an error from outside, unable to start a line of its own or to steer a terminal."""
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


def fitted(texts: Iterable[str], each: int, total: int, size: Callable[[str], int] = len) -> list[str]:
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
