"""A store of files as an engine."""

from tieout.config.files import FileReading, FileWriting
from tieout.engines.files.names import FileName, is_hidden
from tieout.engines.files.output import Output
from tieout.engines.files.rows import RowSource
from tieout.engines.files.sources import open_source
from tieout.engines.files.store import Store
from tieout.engines.files.target import FileTarget
from tieout.engines.protocols import Engine
from tieout.errors import ConfigError
from tieout.model.selection import Selection
from tieout.model.staging import Destination


class FileEngine(Engine):
    def __init__(self, store: Store) -> None:
        self.store = store

    def tables(self, schema: str | None = None) -> list[str]:
        """The data files of the folder, or of the folder `schema` within it."""
        names = map(FileName.of, self.store.names(self.store.name_of(schema) if schema else ""))
        return [str(name) for name in names if name.suffix.lower() not in ("", ".gz") and not is_hidden(name.base)]

    def source(self, selection: Selection) -> RowSource:
        if selection.query or selection.where:
            raise ConfigError(f"{self.store.label}: files take no 'query' or 'where'. Use 'window' or a 'transform'.")
        return open_source(
            self.store, self.store.name_of(selection.table or ""), selection.file or FileReading(), selection.other
        )

    def target(self, destination: Destination) -> FileTarget:
        if destination.staging_schema or destination.partition:
            raise ConfigError(f"{self.store.label}: 'staging_schema' and 'partition' are for databases.")
        name = self.store.name_of(destination.table)
        if "*" in name:
            raise ConfigError(f"{self.store.label}: '{name}' is a glob. Name one file to write.")
        return FileTarget(self.store, FileName.of(name), destination.file or FileWriting())

    def remove(self, table: str) -> None:
        Output(self.store, FileName.of(self.store.name_of(table))).remove()

    def close(self) -> None:
        self.store.close()
