"""Names of staging and undo tables. A name tells whose table it is and how old, so nothing else is ever dropped."""

import re
import secrets
import time

import xxhash

PREFIX = "_tieout_"
KEEP_SECONDS = 3 * 86400
GONE = "its staging is gone, as when a later run publishes the same rows, or after three days"
_STAGING = re.compile(PREFIX + r"[a-z0-9_]{0,20}_([0-9a-f]{8})_(\d{13})_[0-9a-f]{6}")
_UNDO = re.compile(PREFIX + r"undo_[a-z0-9_]{0,20}_until_(\d{10})_[0-9a-f]{8}")


def new_name(target: str, scope: str = "") -> str:
    """At most 58 bytes, which every engine allows."""
    owner = xxhash.xxh32_hexdigest(f"{target}{scope}".encode())
    return f"{PREFIX}{_readable(target)}_{owner}_{time.time_ns() // 10**6}_{secrets.token_hex(3)}"


def undo_name(target: str, until: float) -> str:
    return f"{PREFIX}undo_{_readable(target)}_until_{int(until) + 1:010}_{secrets.token_hex(4)}"


def is_abandoned(name: str) -> bool:
    """Staging that nobody published, or an undo table whose time is up."""
    if undo := _UNDO.fullmatch(name):
        return int(undo[1]) < time.time()
    match = _STAGING.fullmatch(name)
    return match is not None and int(match[2]) / 1000 < time.time() - KEEP_SECONDS


def is_superseded(name: str, published: str) -> bool:
    """Staged for the same rows of the same target, and no later than the one just published."""
    match, newest = _STAGING.fullmatch(name), _STAGING.fullmatch(published)
    return match is not None and newest is not None and match[1] == newest[1] and match[2] <= newest[2]


def is_missed_in(message: str) -> bool:
    """Whether a server says that a staging table is gone."""
    return bool(re.search(rf"{_STAGING.pattern}\W* does(n't| not) exist|no such table: {_STAGING.pattern}", message))


def _readable(target: str) -> str:
    return re.sub(r"[^a-z0-9]", "_", target.rpartition(".")[2].lower())[:20]
