"""A folder of files."""

from tieout.config.address import Address
from tieout.engines.files.engine import FileEngine
from tieout.engines.folder.store import Folder


def connect(address: Address, write: bool) -> FileEngine:
    return FileEngine(Folder(address))
