"""The file of an embedded database."""

from pathlib import Path

from tieout.config.address import Address
from tieout.errors import ConfigError


def database_path(address: Address, write: bool) -> Path:
    path = Path(address.database).resolve()
    if not (path.parent.is_dir() if write else path.is_file()):
        raise ConfigError(f"{address.label}: {path.parent if write else path} does not exist.")
    return path


def file_identity(path: Path) -> str:
    """The same through every link and mount."""
    found = path.stat()
    return f"{found.st_dev}:{found.st_ino}"
