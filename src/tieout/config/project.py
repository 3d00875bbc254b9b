"""A project folder, and where its files and its state are."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tieout.config import yaml_file
from tieout.config.airflowignore import is_ignored
from tieout.config.machine import airflow_home, airflow_setting
from tieout.config.pipeline import Pipeline, Scheduled
from tieout.errors import ConfigError, suggestion

GX_FILE = "great_expectations.yml"
PLUGIN_PREFIX = "/tieout"  # where Airflow serves the report store
_BUNDLES = Path(tempfile.gettempdir(), "airflow", "dag_bundles")  # Airflow's default
_PACKAGE = Path(__file__).parents[1]
# The wheel carries the starter project. In a checkout, the repository's root is that project.
STARTER = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class Project:
    root: Path
    in_airflow: bool = field(default=False, compare=False)  # so links lead to the pages that its plugin serves

    @classmethod
    def around(cls, start: Path | str | None = None) -> Self:
        """The project that holds `start`; without one, `TIEOUT_PROJECT` or the one that holds the working folder."""
        path = Path(start or os.environ.get("TIEOUT_PROJECT") or ".").absolute()
        folder = path.parent if path.is_file() else path
        for candidate in (folder, *folder.parents):
            if (candidate / GX_FILE).is_file():
                return cls(candidate)
        return cls(next((parent.parent for parent in (folder, *folder.parents) if parent.name == "dags"), folder))

    @classmethod
    def of_dag(cls, path: Path | str, given: Path | str | None = None) -> Self:
        """`given` or `TIEOUT_PROJECT` comes first, as Airflow may keep the DAG's file away from the rest."""
        return replace(cls.around(given or os.environ.get("TIEOUT_PROJECT") or path), in_airflow=True)

    @property
    def state(self) -> Path:
        """A DAG bundle and git-sync check out each commit in a folder of its own, so theirs is in Airflow's home."""
        bundles = airflow_setting("dag_processor", "dag_bundle_storage_path") or _BUNDLES
        is_one_commit = self.root.is_relative_to(bundles) or (self.in_airflow and ".worktrees" in self.root.parts)
        return (airflow_home() if is_one_commit else self.root) / os.environ.get("TIEOUT_STATE_DIR", ".tieout")

    @property
    def history_url(self) -> str:
        return os.environ.get("TIEOUT_HISTORY_URL") or f"sqlite:///{self.state / 'history.db'}"

    def pipeline_files(self) -> list[Path]:
        return pipeline_files(self.root / "dags")

    def pipeline(self, name: str) -> Pipeline:
        files = [path for path in self.pipeline_files() if path.stem == name]
        if len(files) > 1:
            raise ConfigError(f"{files[0]} and {files[1]} are both the pipeline '{name}'. Rename one.")
        if not files:
            hint = suggestion(name, (path.stem for path in self.pipeline_files())) or " `tieout init` starts a project."
            raise ConfigError(f"There is no pipeline '{name}' in {self.root / 'dags'}.{hint}")
        return read_pipeline(files[0])

    def file(self, relative: str, built_in: bool = False) -> Path:
        """A suite, a check or a template. A project that lacks a built-in one gets the starter's."""
        path = self.root / relative
        if path.is_file():
            return path
        if built_in:
            return STARTER / relative
        others = (other.stem for other in path.parent.glob(f"*{path.suffix}"))
        raise ConfigError(f"{path} does not exist.{suggestion(path.stem, others)}")


def pipeline_files(folder: Path) -> list[Path]:
    """Names that start with '.' or '_' are left alone: editors' copies, and a mounted ConfigMap's inner folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        and not is_ignored(path, folder)
    )


def read_pipeline(path: Path) -> Pipeline:
    pipeline = yaml_file.load(path, Pipeline, name=path.stem)
    if pipeline.name != path.stem:
        raise ConfigError(f"{path}: a pipeline takes its file's name. Remove 'name', or rename the file.")
    return pipeline


def salvage_schedule(path: Path) -> Scheduled:
    """As much as can be read of when a file with a mistake runs, and whose it is. A schedule that is lost is daily."""
    try:
        given = dict(yaml_file.Document(path).read())
    except (ConfigError, OSError, TypeError, ValueError):
        given = {}
        with suppress(OSError), path.open(errors="replace") as file:
            for key, value in re.findall(r"(?m)^(\w+):(.*)$", file.read(yaml_file.MAX_BYTES)):
                given[key] = "?"
                with suppress(ConfigError):
                    given[key] = yaml_file.parse_inline(value, key) if key in Scheduled.model_fields else None
    kept = {"name": re.sub(r"[^\w-]", "_", path.stem)[:100], "schedule": "@daily" if given.get("schedule") else None}
    for key in ("schedule", "timezone", "start_date", "catchup", "owner", "tags"):
        with suppress(ConfigError, KeyError):
            kept[key] = getattr(yaml_file.validate(Scheduled, kept | {"name": "any", key: given[key]}), key)
    return Scheduled.model_construct(**kept)  # type: ignore[arg-type]
