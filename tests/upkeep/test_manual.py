"""The pages on guarantees, limits and alerts must stay true."""

import pkgutil
import re
from datetime import timedelta
from pathlib import Path

import pytest
from pydantic import BaseModel

from tieout.notify import faults

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src" / "tieout"
LIMITS = re.findall(r"^\|.*?\| ([\d,]+)[^|]*\|[^|]*\| `([\w.]+)` \|$", (ROOT / "docs/limits.md").read_text(), re.M)


def value_of(name):
    owner, _, attribute = name.rpartition(".")
    found = pkgutil.resolve_name(f"tieout.{owner}")
    is_setting = isinstance(found, type) and issubclass(found, BaseModel)
    value = found.model_fields[attribute].default if is_setting else getattr(found, attribute)
    return value.total_seconds() if isinstance(value, timedelta) else value


@pytest.mark.parametrize(("stated", "name"), LIMITS, ids=[name for _, name in LIMITS])
def test_a_stated_limit_is_the_real_one(stated, name):
    assert value_of(name) == int(stated.replace(",", ""))


def test_every_maximum_in_the_source_is_stated():
    found = {
        ".".join([*path.relative_to(SOURCE).with_suffix("").parts, name])
        for path in SOURCE.rglob("*.py")
        for names in re.findall(r"^(MAX_[\w, ]+) = ", path.read_text(), re.M)
        for name in names.split(", ")
    }
    assert found
    assert found - {name for _, name in LIMITS} == set()


def test_every_guarantee_names_a_test_that_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    written = {name for path in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", path.read_text())}
    assert named
    assert named - written == set()


def test_the_runbook_covers_every_guard_and_every_kind_of_fault():
    runbook, source = (ROOT / "docs/runbook.md").read_text(), "".join(map(Path.read_text, SOURCE.rglob("*.py")))
    guards = {f"`{guard}`" for guard in re.findall(r'\bRefusedError\(\s*"(\w+)",', source)}
    kinds = {label.name for label in faults.LABELS.values()}
    assert guards
    assert {name for name in guards | kinds if f"| {name} |" not in runbook} == set()
