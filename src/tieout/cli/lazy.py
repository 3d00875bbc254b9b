"""The one door from the commands to the library. A module loads on first use, so `--help` and `compare` start fast."""

# mypy: implicit-reexport
# ruff: noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tieout import api, history, notify
    from tieout.config import project, yaml_file
    from tieout.model import job, record, selection
    from tieout.report import links, run_list, schema_summary, terminal, web
    from tieout.report.night import night_summary
    from tieout.runner import dry_run, nightly, plan, suggest
    from tieout.upkeep import doctor, drill, schema
else:
    _MODULES = {
        "tieout": ("api", "history", "notify"),
        "tieout.config": ("project", "yaml_file"),
        "tieout.model": ("record", "selection"),
        "tieout.report": ("links", "run_list", "schema_summary", "terminal", "web"),
        "tieout.report.night": ("night_summary",),
        "tieout.runner": ("dry_run", "nightly", "plan", "suggest"),
        "tieout.upkeep": ("doctor", "drill", "schema"),
    }

    def __getattr__(name: str) -> object:
        for package, modules in _MODULES.items():
            if name in modules:
                return import_module(f"{package}.{name}")
        raise AttributeError(name)
