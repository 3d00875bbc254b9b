"""A project's own files are sound. `tieout init` puts this test in every project."""

from pathlib import Path

import pytest

from tieout.config.project import Project, read_pipeline
from tieout.quality import check_suite
from tieout.steps.sql_checks import check_file

PROJECT = Project(Path(__file__).parents[1])


@pytest.mark.parametrize("path", PROJECT.pipeline_files(), ids=lambda path: path.stem)
def test_a_pipeline_names_only_what_exists(path):
    for hop in read_pipeline(path).hops().values():
        for suite in (hop.reconcile.suite, *hop.expectations):
            check_suite(PROJECT, suite)
        assert all(check_file(PROJECT, check.name).is_file() for check in hop.sql_checks)
