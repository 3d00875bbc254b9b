"""Names of staging tables. A name tells whose table it is and how old, so nothing else is ever dropped."""

import re
import secrets
import time

import xxhash

PREFIX = "_tieout_"
KEEP_SECONDS = 3 * 86400
_STAGING = re.compile(PREFIX + r"[a-z0-9_]{0,20}_([0-9a-f]{8})_(\d{13})_[0-9a-f]{6}")


def new_name(target: str) -> str:
    """At most 58 bytes, which every engine allows."""
    readable = re.sub(r"[^a-z0-9]", "_", target.rpartition(".")[2].lower())[:20]
    return (
        f"{PREFIX}{readable}_{xxhash.xxh32_hexdigest(target.encode())}_{time.time_ns() // 10**6}_{secrets.token_hex(3)}"
    )


def with_cause(message: str) -> str:
    """Add an explanation to a server's message about a missing staging table."""
    if not re.search(rf"{_STAGING.pattern}\W* does(n't| not) exist|no such table: {_STAGING.pattern}", message):
        return message
    return f"{message}. Staging is dropped when a later run publishes to its target, or after three days. Run again."


def is_abandoned(name: str) -> bool:
    match = _STAGING.fullmatch(name)
    return match is not None and int(match[2]) / 1000 < time.time() - KEEP_SECONDS


def is_superseded(name: str, published: str) -> bool:
    """Staged for the same target, and no later than the one just published."""
    match, newest = _STAGING.fullmatch(name), _STAGING.fullmatch(published)
    return match is not None and newest is not None and match[1] == newest[1] and match[2] <= newest[2]
