"""Doing something at a chosen moment of a run."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from tieout.engines.sql.publishing.control import Control
from tieout.engines.sql.target import SqlTarget
from tieout.steps.transfer import changes, staging

# Each is a function that has just returned.
_AFTER = {
    "loaded": (SqlTarget, "load"),
    "compared": (staging, "measure"),
    "publishing": (Control, "write"),  # the rows and the watermark are written, and not yet committed
}


@contextmanager
def at(moment, action):
    """Once only, and it must happen."""
    waiting = [action]
    owner, name = _AFTER.get(moment, (changes, "paced"))
    original = getattr(owner, name)

    def after(*arguments, **named):
        result = original(*arguments, **named)
        if waiting:
            waiting.pop()()
        return result

    def between_batches(*arguments):
        for batch in original(*arguments):
            yield batch
            if waiting:
                waiting.pop()()

    with ExitStack() as stack:
        for module in (changes, staging) if moment == "copying" else [owner]:
            stack.enter_context(patch.object(module, name, between_batches if moment == "copying" else after))
        yield
    assert not waiting, f"The run never came to '{moment}'."
