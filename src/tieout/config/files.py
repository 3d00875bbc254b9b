"""The `file` section of a source or a target."""

from tieout.config.fields import Settings


class FileReading(Settings):
    pass


class FileWriting(Settings):
    pass
