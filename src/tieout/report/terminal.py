"""A run record for the terminal: the verdict, then the figures, then the rows."""

import re
from collections.abc import Iterator, Mapping
from typing import IO

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tieout.model import wording
from tieout.model.check import FIGURES, Check
from tieout.model.record import RunRecord, Sample
from tieout.model.runs import Runs
from tieout.types.tolerance import SEVERITY, Status

MARKS: dict[Status, tuple[str, str]] = {
    "pass": ("✓", "green"),
    "warn": ("!", "yellow"),
    "fail": ("✗", "red"),
    "error": ("?", "magenta"),
}
_PLAIN = str.maketrans("✓✗→…", "+x>~")  # or each would become '?', the mark of an error
SAMPLES, CAUSES, OF_A_KIND = 5, 8, 6
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def write(view: RenderableType, file: IO[str]) -> None:
    """Print without trailing blanks, replacing the characters that the file cannot encode."""
    console = Console(file=file, highlight=False, markup=False, width=None if file.isatty() else 160)
    with console.capture() as capture:
        console.print(view, soft_wrap=isinstance(view, str | Text))
    text = re.sub(r" +$", "", capture.get(), flags=re.MULTILINE)
    if not console.encoding.startswith("utf"):
        text = text.translate(_PLAIN)
    print(text.encode(console.encoding, "replace").decode(console.encoding), end="", file=file, flush=True)


def inert(text: str, style: str = "") -> Text:
    """Escape text so that it cannot move the cursor or be read as markup."""
    return Text(_CONTROL.sub(lambda found: repr(found[0])[1:-1], text), style)


def mark(status: Status) -> Text:
    return Text(*MARKS[status])


def rendered(record: RunRecord) -> RenderableType:
    seconds = sum(record.seconds.values())
    title = Text.assemble(mark(record.verdict), " ", (wording.headline(record), f"bold {MARKS[record.verdict][1]}"))
    route = inert(f"{record.source} → {record.target} ({seconds:.1f} s)", "dim")
    sections: list[RenderableType] = [
        Group(title, Padding.indent(route, 2)),
        *(Padding.indent(section, 2) for section in _sections(record)),
    ]
    return Group(*(Padding(section, (0, 0, 1, 0), expand=False) for section in sections[:-1]), sections[-1])


def rendered_runs(runs: Runs) -> RenderableType:
    """A line for each table or hop, and then the whole record of the first few that are in trouble."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", border_style="dim")
    for heading in ("", "Part", "Rows", "Time", "Result"):
        table.add_column(heading, justify="right" if heading in ("Rows", "Time") else "left", overflow="fold")
    records = [*runs.earlier, *runs.records]
    has_days = len({record.day for record in records}) > 1
    for record in records:
        rows = "" if record.rows.source is None else f"{record.rows.source:,}"
        result = _result(record) + (" (in an earlier run)" if record in runs.earlier else "")
        table.add_row(
            mark(record.verdict),
            inert(f"{record.day} " * has_days + (record.part or record.target)),
            rows,
            f"{sum(record.seconds.values()):.1f} s",
            inert(result),
        )
    for part in runs.waiting:
        table.add_row("", inert(part), "", "", Text("has not run", "dim"))
    good, troubled = sum(record.ties_out for record in records), [one for one in runs.records if one.verdict == "fail"]
    total = Text.assemble(mark(runs.verdict), (f" {good:,} of {len(records) + len(runs.waiting):,} tie out", "bold"))
    return Group(*(Padding(rendered(record), (0, 0, 1, 0), expand=False) for record in troubled[:3]), table, "", total)


def _result(record: RunRecord) -> str:
    worst = max(record.checks, key=lambda check: SEVERITY[check.status], default=None)
    published = f"published: {wording.changes(record.changes)}" if record.changes else "published"
    if record.errors:
        return record.errors[0].message
    if not record.finished_at and record.verdict != "fail":
        return "may have been published" if record.publishing else "under way, or stopped"
    if worst and worst.status != "pass":
        return (f"{published}; " if record.published else "") + wording.finding(worst)
    return published if record.published else "ties out"


def _sections(record: RunRecord) -> Iterator[RenderableType]:
    if any(check.status != "error" or check.summary for check in record.checks):
        yield _checks(record)
    if record.causes or record.bridges:
        yield _listed("Why", list(_reasons(record)))
    if record.rows.samples:
        failing = [sample for sample in record.rows.samples if not sample.tolerated]
        spread = failing[:: max(1, len(failing) // SAMPLES)]
        yield _samples([*spread, *record.rows.samples[len(failing) :]][:SAMPLES])
    if record.errors:
        yield _listed("Errors", [f"{fault.step}: {fault.message}" for fault in record.errors])
    notes = [f"Mapped on purpose: {count:,} of {name}." for name, count in record.rows.mapped.items()]
    notes += [f"The transform read {wording.counted(record.rows.read, 'row')}."] if record.rows.read is not None else []
    stored = " in the report store" if record.pipeline else ""
    notes += [f"Differing rows{stored}: {', '.join(record.diff_files)}"] if record.diff_files else []
    notes += [f"Covered: {'; '.join(record.covered)}."] if record.covered and (record.ties_out or record.undoes) else []
    notes += [f"Left out: {'; '.join(record.left_out)}."] if record.left_out else []
    yield Group(*(inert(note, "dim") for note in notes), Text(wording.outcome(record), "bold"))


def _listed(heading: str, lines: list[str]) -> RenderableType:
    return Group(Text(heading, "bold"), *(Padding.indent(inert(line), 2) for line in lines))


def _reasons(record: RunRecord) -> Iterator[str]:
    for cause in record.causes[:CAUSES]:
        yield wording.cause(cause, record.rows) + (f": {cause.example}" if cause.example else "")
    if record.causes and record.rows.unexplained:
        yield f"{wording.counted(record.rows.unexplained, 'row')} unexplained"
    yield from map(wording.bridge, record.bridges[:CAUSES])


def _checks(record: RunRecord) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", border_style="dim")
    table.add_column(width=1)
    table.add_column("Check", overflow="fold")
    for heading in ("Source", "Target", "Difference"):
        table.add_column(heading, justify="right", overflow="fold")
    findings = Table.grid(padding=(0, 3, 0, 0))
    findings.add_column(width=1)
    findings.add_column(overflow="fold")
    for name in dict.fromkeys(check.name for check in record.checks):
        alike = [check for check in record.checks if check.name == name]
        quiet = [check for check in alike if check.status == "pass" and not wording.gap(check)]
        folded = quiet if len(quiet) > (1 if name in ("null_rate", "expectation") else OF_A_KIND) else []
        for check in (check for check in alike if check not in folded):
            if name in FIGURES:
                table.add_row(mark(check.status), *_figures(check))
            else:
                example = f"\n{inert(check.example)}" if check.example else ""
                findings.add_row(mark(check.status), inert(wording.finding(check)) + Text(example))
        if folded:
            words = f"{len(folded):,} {'other ' * (len(folded) < len(alike))}{name.replace('_', ' ')}s"
            (table if name in FIGURES else findings).add_row(mark("pass"), Text(words))
    return Group(*(grid for grid in (table, findings) if grid.row_count))


def _figures(check: Check) -> list[Text]:
    label = wording.label(check) + (f" ({check.summary})" if check.summary else "")
    gap = wording.gap(check) + (f" (limit {check.tolerance.fail})" if check.tolerance and wording.gap(check) else "")
    figures = [inert(wording.figure(check, text)) for text in (check.source, check.target)]
    return [inert(label), *figures, inert(gap, MARKS[check.status][1])]


def _samples(samples: list[Sample]) -> RenderableType:
    table = Table.grid(padding=(0, 2, 0, 0))
    for _ in range(3):
        table.add_column(overflow="fold")
    for sample in samples:
        if sample.kind == "changed":
            cells = [f"{name}: {_value(old)} → {_value(sample.target[name])}" for name, old in sample.source.items()]
            values = "; ".join(cells[:4])
        else:
            values = _row({name: v for name, v in (sample.source or sample.target).items() if name not in sample.key})
        kind = Text("tolerated", "dim") if sample.tolerated else Text(sample.kind, "red")
        table.add_row(kind, inert(_row(sample.key)), inert(values))
    return Group(Text("For example", "bold"), Padding.indent(table, 2))


def _row(cells: Mapping[str, str | None]) -> str:
    return ", ".join(f"{name} {_value(value)}" for name, value in list(cells.items())[:4]) + ", …" * (len(cells) > 4)


def _value(text: str | None) -> str:
    if text is None:
        return "NULL"
    return text if re.fullmatch(r"-?\d[\d.:-]*( [\d:.]+)?", text) else repr(text)
