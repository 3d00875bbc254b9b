"""An HTTP API that answers in JSON, as a source."""

from contextlib import closing

from tieout.config.address import Address
from tieout.config.ends import HttpRequest
from tieout.engines.files.records import source_of
from tieout.engines.http.client import Client
from tieout.engines.http.endpoint import Endpoint
from tieout.engines.http.paging import all_records
from tieout.engines.protocols import Engine, Source, Target
from tieout.errors import ConfigError, errors_at
from tieout.model.selection import Selection
from tieout.model.staging import Destination


class HttpEngine(Engine):
    def __init__(self, address: Address) -> None:
        self._label, self._endpoint = address.label, Endpoint.of(address)
        self._fetched: list[tuple[Selection, Source]] = []

    def tables(self, schema: str | None = None) -> list[str]:
        raise ConfigError(f"{self._label}: an API has no list of tables. Name one path.")

    def source(self, selection: Selection) -> Source:
        """Fetched once and kept on disk, as an API may answer differently a second time."""
        if known := next((source for asked, source in self._fetched if asked == selection), None):
            return known
        if selection.table is None or selection.where:
            raise ConfigError(f"{self._label}: an API runs no SQL. Give a path as 'table', and filter in a transform.")
        settings = selection.http or HttpRequest()
        where = f"{self._label} {selection.table.partition('?')[0]}"  # a query can hold a key
        with errors_at(self._label), closing(Client(self._endpoint, settings)) as client:
            records = all_records(client, self._endpoint.url(selection.table, where), settings, where)
            source = source_of(records, where, settings.types)
        self._fetched.append((selection, source))
        return source

    def target(self, destination: Destination) -> Target:
        raise ConfigError(f"{self._label}: an API can be a source, but not a target.")

    def close(self) -> None:
        self._fetched.clear()


def connect(address: Address, write: bool) -> HttpEngine:
    return HttpEngine(address)
