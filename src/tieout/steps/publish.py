"""The last step: make staged rows visible, or drop them."""

from collections.abc import Sequence
from contextlib import closing

from tieout.config.address import Address
from tieout.engines import connect
from tieout.model.staging import Staging


def publish(target: Address, stagings: Sequence[Staging]) -> None:
    """All of them or none. Raises RefusedError where that would harm the target. Safe to repeat."""
    with closing(connect(target, write=True)) as engine:
        engine.publish(stagings)


def was_published(target: Address, staging: Staging) -> bool:
    """Asks the target, for a commit whose answer never came."""
    with closing(connect(target, write=True)) as engine:
        return engine.target(staging.destination).has_published(staging)


def discard(target: Address, staging: Staging | None) -> None:
    if staging:
        with closing(connect(target, write=True)) as engine:
            engine.target(staging.destination).discard(staging)
