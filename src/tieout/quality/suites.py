"""Running a project's suites. Great Expectations takes seconds to import, so that waits until one is run."""

import logging
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from tieout.config.project import Project
from tieout.model.check import Check
from tieout.model.record import RunRecord
from tieout.model.selection import SqlTable
from tieout.report.gx_file import read_gx_file

if TYPE_CHECKING:
    from great_expectations.data_context import AbstractDataContext


@dataclass(frozen=True)
class SuiteResult:
    checks: list[Check]
    page: str  # the URL of its Data Docs; empty if they could not be stored


class Suites:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.settings = read_gx_file(project)

    def judge(self, suite: str, record: RunRecord) -> SuiteResult:
        """The record's measured checks, judged and in their order, then one for each expectation that could not run."""
        with _gx_silenced():
            from tieout.quality import data_docs, reconciliation, suite_file

            context = self._context
            loaded = suite_file.read(self.project, self.settings, suite, "reconciliation")
            checks, result = reconciliation.judge_measures(context, loaded, record)
            return SuiteResult(checks, data_docs.write(self.project, self.settings, loaded, result, record))

    def validate(self, suite: str, record: RunRecord, table: SqlTable, mask: Collection[str] = ()) -> SuiteResult:
        """One check for each expectation of a content suite."""
        with _gx_silenced():
            from tieout.quality import content, data_docs, suite_file

            context = self._context
            loaded = suite_file.read(self.project, self.settings, suite, "content", record.day)
            checks, result = content.validate_table(context, loaded, table, mask)
            return SuiteResult(checks, data_docs.write(self.project, self.settings, loaded, result, record))

    @cached_property
    def _context(self) -> "AbstractDataContext":
        """An in-memory context: a file context rewrites the project's files, and puts the password in them."""
        import great_expectations as gx
        from great_expectations.data_context.types import base

        config = base.DataContextConfig(
            config_version=self.settings.config_version,
            store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=base.ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        return gx.get_context(project_config=config, mode="ephemeral")


def check_suite(project: Project, name: str) -> None:
    """Raise ConfigError for a mistake in a suite's file, without running it."""
    with _gx_silenced():
        from tieout.quality import suite_file

        suite_file.read(project, read_gx_file(project), name)


@contextmanager
def _gx_silenced() -> Iterator[None]:
    """Silence Great Expectations, which logs drivers' errors with row values. The errors are returned as checks."""
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
