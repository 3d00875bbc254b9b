"""Runs the named sections, or else all but `scale`, and prints Markdown tables."""

import sys

from benchmarks import against_peers, interfaces, scale, shapes
from benchmarks.bench import Bench

SECTIONS = {"peers": against_peers.run, "shapes": shapes.run, "interfaces": interfaces.run, "scale": scale.run}

chosen = sys.argv[1:] or [name for name in SECTIONS if name != "scale"]
if unknown := set(chosen) - set(SECTIONS):
    sys.exit(f"Unknown section {unknown.pop()}. Known: {', '.join(SECTIONS)}.")
with Bench.started() as bench:
    for name in chosen:
        SECTIONS[name](bench)
