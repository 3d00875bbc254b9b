"""A project folder, and where its files and its state are."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tieout.config import yaml_file
from tieout.config.pipeline import Pipeline
from tieout.errors import ConfigError, suggestion

GX_FILE = "great_expectations.yml"
_PACKAGE = Path(__file__).parents[1]
# The wheel carries the starter project. In a checkout, the repository's root is that project.
STARTER = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class Project:
    root: Path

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
    def of_dag(cls, path: Path | str) -> Self:
        """`TIEOUT_PROJECT` comes first, as Airflow may keep the DAG's file away from the rest."""
        return cls.around(os.environ.get("TIEOUT_PROJECT") or path)

    @property
    def state(self) -> Path:
        return self.root / os.environ.get("TIEOUT_STATE_DIR", ".tieout")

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
    )


def read_pipeline(path: Path) -> Pipeline:
    pipeline = yaml_file.load(path, Pipeline, name=path.stem)
    if pipeline.name != path.stem:
        raise ConfigError(f"{path}: a pipeline takes its file's name. Remove 'name', or rename the file.")
    return pipeline
