"""The manual names what exists, and its examples are valid."""

import re
from pathlib import Path

import pytest
import typer
import yaml

from tieout.cli import app
from tieout.config import yaml_file
from tieout.config.ends import SourceSettings, TargetSettings
from tieout.config.pipeline import Pipeline
from tieout.config.reconciliation import Reconciliation
from tieout.config.rows import Incremental, Lag, Limits, Naming, ValueRule

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def code_in(name):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / name).read_text()))))


def test_the_reference_names_every_key():
    models = (Pipeline, SourceSettings, TargetSettings, Reconciliation, Incremental, Lag, Limits, ValueRule, Naming)
    assert {key for model in models for key in model.model_fields} - code_in("pipelines.md") == set()


def test_every_command_cause_and_variable_is_named():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert set(COMMANDS) - code_in("commands.md") == set()
    assert set(re.findall(r'(?:Fit|Cause)\("(\w+)"', source)) - code_in("reconciliation.md") == set()
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in re.findall(r'"(TIEOUT_[A-Z_]*[A-Z])"', source) if name not in manual] == []


@every_page
def test_commands_in_examples_exist_with_their_options(page):
    for name, rest in re.findall(r"(?:^|`)tieout +([a-z]+)([^`#\n]*)", page.read_text(), re.MULTILINE):
        options = {
            option for parameter in COMMANDS[name].params for option in parameter.opts + parameter.secondary_opts
        }
        assert set(re.findall(r"--[a-z-]+", rest)) <= options | {"--help"}


@every_page
def test_pipeline_examples_are_valid(page):
    ends = {end: {"connection": "c", "table": "t"} for end in ("source", "target")}
    for example in map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)):
        if isinstance(example, dict) and example.keys() & Pipeline.model_fields.keys():
            assert yaml_file.validate(Pipeline, {"name": "example", **ends, **example})


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in readme] == []
