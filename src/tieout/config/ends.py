"""The `source` and `target` sections of a pipeline, with a source's `http` section."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, model_validator

from tieout.config.fields import Duration, Names, Settings, Text, Texts, zero_if_off
from tieout.config.files import FileReading, FileWriting

Seconds = Annotated[Duration, Field(gt=timedelta(0))]


class Paging(Settings):
    by: Literal["link", "cursor", "page", "offset"] = "link"
    next: Text | None = None  # where a reply has the next link or cursor. A link can also be in the Link header
    parameter: Text | None = None  # by default, named as `by`
    first_page: int = Field(default=1, ge=0)

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.by == "cursor" and not self.next:
            raise ValueError("paging by cursor needs 'next', the cursor's place in a reply")
        if self.by in ("page", "offset") and self.next:
            raise ValueError(f"paging by {self.by} counts by itself. Remove 'next'")
        if self.by == "link" and self.parameter:
            raise ValueError("'parameter' needs 'by': cursor, page or offset")
        return self


class HttpRequest(Settings):
    records: Text | None = None  # where the list is in a reply, as data.items
    total: Text | None = None  # where a reply says how many records all the pages hold
    key: Names | None = None  # what tells records apart. By default `id`, or else the whole record
    ignore: Texts = ()  # members and headers of a reply that only seem to say that there is more
    types: dict[Text, Text] = Field(default_factory=dict)
    headers: dict[Text, Text] = Field(default_factory=dict, repr=False)
    paging: Paging = Field(default_factory=Paging)
    other_hosts: Names = ()  # where a redirect or a next link may lead
    timeout: Seconds = timedelta(seconds=60)  # for one whole reply
    retries: int = Field(default=3, ge=0, le=20)
    max_wait: Seconds = timedelta(minutes=2)  # before one retry
    max_reply: ByteSize = Field(default=ByteSize(100_000_000), gt=0)  # once unpacked
    max_pages: int = Field(default=1000, gt=0)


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
    table: Annotated[str, BeforeValidator(lambda name: "" if name is None else name)] = ""
    query: Text | None = None
    where: Text | None = None
    staging_schema: Text | None = None
    add_columns: bool = False
    widen_columns: bool = False
    types: dict[Text, Text] = Field(default_factory=dict)
    partition: Text | None = None
    undo: Annotated[Duration, BeforeValidator(zero_if_off)] = timedelta(days=3)
    purge_after: Duration | None = None
    file: FileWriting | None = None

    @model_validator(mode="after")
    def _table_or_query(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("give one of 'table' and 'query'")
        return self
