"""A migration's schema, for the terminal."""

from collections import defaultdict

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tieout.model.migration import STATUS_OF, Fate, Migration
from tieout.model.wording import counted
from tieout.report.terminal import inert, mark


def rendered_schema(migration: Migration) -> RenderableType:
    """Every object that was not carried, by name."""
    alike: dict[tuple[Fate, str, str], list[str]] = defaultdict(list)
    for one in migration.exceptions:
        alike[one.fate, one.kind, one.reason].append(".".join(filter(None, (one.table, one.name))))
    lines = Table.grid(padding=(0, 1, 0, 0))
    lines.add_column(width=1)
    lines.add_column(overflow="fold")
    for (fate, kind, reason), names in alike.items():
        lines.add_row(mark(STATUS_OF[fate]), inert(f"{fate}: {kind} {', '.join(names)}{f' ({reason})' * bool(reason)}"))
    carried = counted(len(migration.objects) - len(migration.exceptions), "object")
    page = [inert(f"Sign-off page: {migration.sign_off}")] if migration.sign_off else []
    return Group("", Text(f"Schema: {carried} carried", "bold"), lines, *page)
