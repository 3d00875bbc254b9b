"""A digest of a source's rows as one snapshot sees them, to tell later whether another snapshot sees the same."""

import time
from contextlib import ExitStack
from hashlib import sha256
from itertools import pairwise

from tieout.engines.protocols import Engine, Source
from tieout.extract.reshape import Reshaped
from tieout.extract.source import extract
from tieout.model.job import TableJob
from tieout.model.selection import Filter

_RANGES_PER_ROUND = 32


def fingerprint(job: TableJob, reading: Engine) -> str | None:
    """The server works it out, so no row is fetched. None where it cannot, as for a table with no primary key."""
    with ExitStack() as stack:
        table: Source = extract(job, reading, stack).rows
    names = [column.name for column in table.columns]
    while isinstance(table, Reshaped):
        names = [table.origins[name].name for name in names if name in table.origins]
        table = table.inner
    if not (server := reading.range_digests(table, names, table.key)):
        return None
    rate, started, rows = job.pipeline.limits.rows_per_second, time.monotonic(), 0
    total, step, low = sha256(), max(1, server.most_rows // 2), None
    count = max(1, min(_RANGES_PER_ROUND, int(rate // step))) if rate else _RANGES_PER_ROUND
    while True:
        cuts = server.cuts(low, step, count)
        is_last = len(cuts) < count or cuts[-1] == low
        bounds = [low, *cuts, *[None] * is_last]
        for one in server.digests([Filter(table.key[0], *both) for both in pairwise(bounds)]):
            if one.rows and not one.digest:
                return None
            total.update(f"{one.rows} {one.digest}\n".encode())
            rows += one.rows
        if is_last:
            return total.hexdigest()
        low = cuts[-1]
        if rate:
            time.sleep(max(0, started + rows / rate - time.monotonic()))
