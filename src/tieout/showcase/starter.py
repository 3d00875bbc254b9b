"""Writing a new project."""

import shutil
from pathlib import Path

from tieout.config.project import GX_FILE, STARTER
from tieout.errors import ConfigError
from tieout.showcase.samples import write_samples

_CONTENTS = ("dags", "expectations", "checks", "notifiers", "dashboards", GX_FILE, "requirements.txt")
_TEST = "tests/test_project.py"


def write_starter(folder: Path) -> list[Path]:
    """Nothing that exists is overwritten."""
    roots = [STARTER / name for name in (*_CONTENTS, _TEST)]
    files = [path for root in roots for path in (root, *root.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
    written = []
    try:
        for path in files:
            if not (copy := folder / path.relative_to(STARTER)).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                written.append(shutil.copyfile(path, copy))
        if not (ignored := folder / ".gitignore").exists():
            ignored.write_text(".tieout/\nsample/\n__pycache__/\n")
            written.append(ignored)
        return written + write_samples(folder / "sample")
    except OSError as error:
        raise ConfigError(f"Cannot write in {folder}: {error.strerror}.") from None
