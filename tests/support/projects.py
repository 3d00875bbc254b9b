"""A project folder for one test, and the command as users run it."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

import tieout
from tieout.history import History


@dataclass(frozen=True)
class Folder:
    root: Path

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def pipeline(self, source, target, name="t", **settings):
        """Between two databases' tables `t`, unless `source_has` or `target_has` say otherwise."""
        ends = {
            "source": {"connection": source.url, "table": "t", **settings.pop("source_has", {})},
            "target": {"connection": target.url, "table": "t", **settings.pop("target_has", {})},
        }
        self.write(f"dags/{name}.yaml", yaml.safe_dump(ends | settings))

    def run(self, name="t", date=None):
        return tieout.run(name, date, project=self.root)

    @property
    def history(self):
        return History(f"sqlite:///{self.root}/.tieout/history.db")


def command(*words, cwd=None, env=None):
    program = [sys.executable, "-m", "tieout", *map(str, words)]
    return subprocess.run(program, capture_output=True, text=True, cwd=cwd, env=env)


def as_json(*words, **how):
    done = command(*words, "--json", **how)
    return done.returncode, json.loads(done.stdout)


def failed(record):
    """The failed checks, as (name, column or part)."""
    return {(check.name, check.column or check.part) for check in record.checks if check.status == "fail"}
