"""Runs the named sections or jobs, or else all but `scale` and `migration`, and prints Markdown tables."""

import sys

from benchmarks import against_peers, interfaces, migration, scale, shapes, targets
from benchmarks.bench import Bench

SECTIONS = {
    "peers": against_peers.run,
    "shapes": shapes.run,
    "interfaces": interfaces.run,
    "scale": scale.run,
    "migration": migration.run,
}

chosen = sys.argv[1:] or ["targets", *(name for name in SECTIONS if name not in ("scale", "migration"))]
known = ["targets", *targets.JOBS, *SECTIONS]
if unknown := set(chosen) - set(known):
    sys.exit(f"Unknown job {unknown.pop()}. Known: {', '.join(known)}.")
with Bench.started() as bench:
    if jobs := [job for name, job in targets.JOBS.items() if {name, "targets"} & set(chosen)]:
        targets.start(bench)
    for run in [*jobs, *(SECTIONS[name] for name in chosen if name in SECTIONS)]:
        run(bench)
