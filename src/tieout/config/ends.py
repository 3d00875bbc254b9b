"""The `source` and `target` sections of a pipeline."""

from typing import Self

from pydantic import Field, model_validator

from tieout.config.fields import Duration, Names, Settings, Text
from tieout.config.files import FileReading, FileWriting
from tieout.config.http import HttpRequest


class SourceSettings(Settings):
    connection: Text = Field(repr=False)
    table: Text | None = None
    query: Text | None = None
    tables: Names = ()
    exclude: Names = ()
    where: Text | None = None
    columns: Names = ()
    rename: dict[Text, Text] = Field(default_factory=dict)
    file: FileReading | None = None
    http: HttpRequest | None = None

    @model_validator(mode="after")
    def _table_or_query(self) -> Self:
        if sum(map(bool, (self.table, self.query, self.tables))) != 1:
            raise ValueError("give one of 'table', 'query' and 'tables'")
        if self.exclude and not self.tables:
            raise ValueError("'exclude' goes with 'tables'")
        return self


class TargetSettings(Settings):
    connection: Text = Field(repr=False)
    table: Text
    where: Text | None = None
    staging_schema: Text | None = None
    add_columns: bool = False
    types: dict[Text, Text] = Field(default_factory=dict)
    partition: Text | None = None
    purge_after: Duration | None = None
    file: FileWriting | None = None
