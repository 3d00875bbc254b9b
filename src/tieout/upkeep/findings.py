"""What the doctor reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tieout.errors import ErrorKind, TieoutError, kind_of

_FIXES = {
    ErrorKind.PERMISSION: "Correct the connection's user and password, or grant that right to its user.",
    **dict.fromkeys([ErrorKind.NETWORK, ErrorKind.TIMEOUT], "Check the host and port, and that the server is up."),
}


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "note", "problem"]
    subject: str
    detail: str = ""
    fix: str = ""  # empty where the detail says what to do


def examined(subject: str, look: Callable[[], object]) -> Finding:
    """`look` raises, or may give words that limit its "ok"."""
    try:
        remark = look()
    except (TieoutError, OSError) as error:
        return Finding("problem", subject, str(error), _FIXES.get(kind_of(error), ""))
    return Finding("ok", subject, remark if isinstance(remark, str) else "")
