"""Running a migration or a comparison for an auditor."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tieout.config.address import Address, without_secrets
from tieout.engines.catalogs import server_version
from tieout.model.job import Job
from tieout.model.migration import Migration
from tieout.model.runs import Runs
from tieout.report.sign_off import Server, page_path, write_sign_off

Outcome = TypeVar("Outcome", bound=Runs)


def signed_off(job: Job, work: Callable[[], Outcome], page: Path | str | None) -> Outcome:
    """The page is written whatever the verdict."""
    if page is None:
        return work()
    path, pipeline = page_path(page), job.pipeline
    runs = work()
    ends = ((pipeline.source, job.source_address), (pipeline.target, job.target_address))
    servers = [Server(_label(end.connection, address), server_version(address)) for end, address in ends]
    write_sign_off(path, runs, servers)
    if isinstance(runs, Migration):
        runs.sign_off = str(path)
    return runs


def _label(connection: str, address: Address) -> str:
    """A connection's name alone does not say which server it led to that day."""
    place = "/".join(filter(None, (":".join(map(str, filter(None, (address.host, address.port)))), address.database)))
    return f"{connection} ({place})" if address.named else without_secrets(connection)
