"""Amazon S3, and servers that speak its protocol."""

from tieout.config.address import Address
from tieout.engines.files.engine import FileEngine
from tieout.engines.s3.store import Bucket


def connect(address: Address, write: bool) -> FileEngine:
    return FileEngine(Bucket(address))
