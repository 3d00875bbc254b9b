"""The `http` section of a source."""

from tieout.config.fields import Settings


class HttpRequest(Settings):
    pass
