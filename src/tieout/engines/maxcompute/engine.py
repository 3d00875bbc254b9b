"""A MaxCompute project as an engine."""

from tieout.config.address import Address
from tieout.engines.maxcompute.project import PREFIX, MaxComputeProject
from tieout.engines.maxcompute.source import TableSource
from tieout.engines.maxcompute.target import TableTarget
from tieout.engines.protocols import Engine
from tieout.errors import ConfigError, suggestion
from tieout.model.selection import Selection
from tieout.model.staging import Destination


class MaxComputeEngine(Engine):
    def __init__(self, address: Address) -> None:
        self._project = MaxComputeProject(address)

    def tables(self, schema: str | None = None) -> list[str]:
        if schema:
            raise ConfigError(f"{self._project.label}: name the schema in the connection, as its option 'schema'.")
        return sorted(name for name in self._project.table_names() if not name.startswith(PREFIX))

    def source(self, selection: Selection) -> TableSource:
        label = self._project.label
        if selection.table is None or selection.where:
            raise ConfigError(f"{label}: MaxCompute is read by table or by partition, without 'query' and 'where'.")
        if not (table := self._project.table(selection.table)):
            known = suggestion(selection.table, self.tables())
            raise ConfigError(f"{label}: there is no table '{selection.table}'.{known}")
        return TableSource.of(self._project, table)

    def target(self, destination: Destination) -> TableTarget:
        return TableTarget(self._project, destination)

    def close(self) -> None:
        """pyodps keeps no session open."""
