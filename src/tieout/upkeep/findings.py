"""What the doctor reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tieout.errors import TieoutError


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "note", "problem"]
    subject: str
    detail: str = ""
    fix: str = ""  # empty where the detail says what to do


def examined(subject: str, look: Callable[[], object], fix: Callable[[str], str] = lambda message: "") -> Finding:
    """`look` raises, or may give words that limit its "ok"."""
    try:
        remark = look()
    except (TieoutError, OSError) as error:
        return Finding("problem", subject, str(error), fix(str(error)))
    return Finding("ok", subject, remark if isinstance(remark, str) else "")
