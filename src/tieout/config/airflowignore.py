"""Which files an `.airflowignore` names, so that Airflow and the command agree on what is a pipeline."""

import re
from pathlib import Path

from pathspec import GitIgnoreSpec

from tieout.config.machine import airflow_setting


def is_ignored(path: Path, dags: Path) -> bool:
    """Each folder from the project's root down may have such a file. With globs, the last rule that matches counts."""
    ignored = False
    for folder in reversed([parent for parent in path.parents if parent.is_relative_to(dags.parent)]):
        if not (file := folder / ".airflowignore").is_file():
            continue
        rules = [
            rule for line in file.read_text(errors="replace").splitlines() if (rule := re.sub(r"\s*#.*", "", line))
        ]
        if airflow_setting("core", "dag_ignore_file_syntax") == "regexp":
            ignored |= any(_finds(rule, path.relative_to(min(folder, dags)).as_posix()) for rule in rules)
        elif (verdict := GitIgnoreSpec.from_lines(rules).check_file(path.relative_to(folder)).include) is not None:
            ignored = verdict
    return ignored


def _finds(rule: str, name: str) -> bool:
    try:
        return re.search(rule, name) is not None
    except re.error:  # Airflow skips it too
        return False
