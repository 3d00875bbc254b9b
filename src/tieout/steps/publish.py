"""The last step: make staging visible, if every declared check has passed on it."""

import getpass
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import get_args

from tieout.config.address import Address
from tieout.engines import connect
from tieout.errors import ConfigError, RefusedError, TieoutError, TransientError
from tieout.model.check import Check
from tieout.model.record import Acceptance, RunRecord, now
from tieout.model.staging import Guard, Staging
from tieout.reconcile.scan import digest_of
from tieout.steps.job import recording

PUBLISH = "publish"
GUARD = "guard"


def publish(record: RunRecord, target: Address, accept: str | None = None, quote_values: bool = True) -> None:
    """A refusal becomes a failed check. `accept` waives the failures that the record already shows, and no others."""
    if record.published:
        return
    refusals = [check for check in record.checks if check.name == GUARD]
    record.checks = [check for check in record.checks if accept or check.name != GUARD]
    with recording(record, PUBLISH):
        if not (staging := record.staging) or staging.position.run_id != record.id:
            raise ConfigError(f"Run {record.id} has nothing staged to publish.")
        if not accept and not record.ties_out:
            waiting = f" These have no result: {', '.join(record.pending)}." if record.pending else ""
            raise ConfigError(f"Run {record.id} has not passed its checks, so it stays unpublished.{waiting}")
        waived = [guard for guard in get_args(Guard) if accept and any(check.part == guard for check in refusals)]
        try:
            _commit(replace(staging, allow=(*staging.allow, *waived)), target)
        except RefusedError as refusal:
            example = refusal.example if quote_values else None
            check = Check(GUARD, status="fail", part=refusal.guard, summary=str(refusal), example=example)
            record.checks += [] if check in record.checks else [check]
            return
    record.published = True
    if accept and not record.ties_out:
        record.accepted = Acceptance(accept, getpass.getuser(), now())


def _commit(staging: Staging, target: Address) -> None:
    """A connection can be lost after the commit and before its answer. The record should say what readers see."""
    digest = partial(digest_of, staging.compared)
    try:
        with closing(connect(target, write=True)) as engine:
            engine.target(staging.destination).publish(staging, digest)
    except TransientError:
        with suppress(TieoutError), closing(connect(target, write=True)) as engine:
            found = engine.target(staging.destination)
            if found.position().run_id == staging.position.run_id:
                found.publish(staging, digest)  # finishes what an engine does after it takes the generation
                return
        raise


def discard(record: RunRecord, target: Address) -> None:
    if record.staging and not record.published:
        with closing(connect(target, write=True)) as engine:
            engine.target(record.staging.destination).discard(record.staging)
        record.staging = None
