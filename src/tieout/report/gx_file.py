"""What `great_expectations.yml` says about where suites, results and Data Docs are kept."""

from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tieout.config import yaml_file
from tieout.config.project import GX_FILE, Project
from tieout.report.store import STORE_VARIABLE, is_inside


def _inner_folder(text: str) -> str:
    folder = PurePosixPath(text).as_posix()
    if not is_inside(folder):
        raise ValueError(f"give a relative folder such as data_docs/. To move the pages, set {STORE_VARIABLE}")
    return folder


class _Section(BaseModel):
    """The file is Great Expectations' own, so keys that Tieout has no use for are let through."""

    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)


class Backend(_Section):
    class_name: Literal["TupleFilesystemStoreBackend"] = "TupleFilesystemStoreBackend"
    base_directory: Annotated[str, AfterValidator(_inner_folder)]


class GxStore(_Section):
    store_backend: Backend | None = None


class IndexBuilder(_Section):
    validation_results_limit: int = Field(default=100, ge=1)


class Site(_Section):
    store_backend: Backend
    site_index_builder: IndexBuilder = Field(default_factory=IndexBuilder)

    @property
    def folder(self) -> str:
        return self.store_backend.base_directory


class GxFile(_Section):
    config_version: float = 4
    expectations_store_name: str = "expectations_store"
    validation_results_store_name: str = "validation_results_store"
    plugins_directory: str | None = None
    stores: dict[str, GxStore]
    data_docs_sites: dict[str, Site] = Field(min_length=1)

    @model_validator(mode="after")
    def _named_stores_exist(self) -> Self:
        for name in (self.expectations_store_name, self.validation_results_store_name):
            self._folder(name)
        return self

    @property
    def suites(self) -> str:
        return self._folder(self.expectations_store_name)

    @property
    def class_folders(self) -> list[str]:
        """Where a project keeps expectation classes of its own."""
        return [self.suites, *([f"{self.plugins_directory}/expectations"] if self.plugins_directory else ())]

    @property
    def results(self) -> str:
        return self._folder(self.validation_results_store_name)

    @property
    def sites(self) -> list[Site]:
        """Runs link to the first."""
        return list(self.data_docs_sites.values())

    def _folder(self, name: str) -> str:
        if not (backend := self.stores.get(name, GxStore()).store_backend):
            raise ValueError(f"'stores' needs '{name}', with a 'store_backend' that has a 'base_directory'")
        return backend.base_directory


def read_gx_file(project: Project) -> GxFile:
    return yaml_file.load(project.file(GX_FILE, built_in=True), GxFile)
