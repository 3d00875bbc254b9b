"""One module for each type of channel, and the three ways in which a channel can fail.

A module's `send(config, message, thread)` sends once, in `thread` if there is one, and gives the thread that later
messages can go in. It is imported only when there is something to send.
"""

from tieout.errors import TieoutError


class ChannelDownError(TieoutError):
    """A transient failure. The message is tried again at once, and then later."""

    def __init__(self, text: str, retry_after: float = 0) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class ChannelBrokenError(TieoutError):
    """A failure that someone must fix, such as a wrong token. The message stays in the outbox."""


class MessageRefusedError(TieoutError):
    """The channel works but will not take this message. It is given up, so that it holds up no other."""


def http_error(status: int, words: str, retry_after: object = None) -> TieoutError:
    text = f"HTTP {status} {words[:200]}".strip()
    if status in (408, 429) or status >= 500:
        return ChannelDownError(text, float(str(retry_after)) if str(retry_after).isdecimal() else 0)
    return MessageRefusedError(text) if status in (400, 413, 422) else ChannelBrokenError(text)
