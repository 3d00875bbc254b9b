"""The `file` section of a source or a target."""

from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, Field

from tieout.config.fields import Names, Settings, Text, Texts

Format: TypeAlias = Literal["csv", "jsonl", "json", "parquet"]
ReadFormat: TypeAlias = Literal[Format, "xlsx"]


def _delimiter(given: str) -> str:
    mark = "\t" if given in ("tab", r"\t") else given
    if mark not in list(",;\t|^~: \x01\x1f"):
        raise ValueError("use one of , ; | ^ ~ : or a space, tab, \\x01 or \\x1f")
    return mark


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is not an encoding such as utf-8, utf-16 or cp1252") from None
    return name


Delimiter = Annotated[str, AfterValidator(_delimiter)]


class FileReading(Settings):
    format: ReadFormat | None = None  # by default, from the file's name
    types: dict[Text, Text] = Field(default_factory=dict)
    records: Text | None = None  # where the list is in a JSON document, as data.items
    sheet: Text | None = None
    delimiter: Delimiter | None = None
    quoting: bool | None = None  # false where a quote is a character like any other
    header: bool = True
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8-sig"
    skip_rows: int | None = Field(default=None, ge=0, le=1000)
    skip_last: int | None = Field(default=None, ge=0, le=1000)
    skip_if: dict[Text, Texts] = Field(default_factory=dict)  # by column, the values of rows that are not data
    nulls: Texts = ()
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None


class FileWriting(FileReading):
    """A target's files are read too: a pipeline that verifies does nothing else."""

    replace: bool | Literal["own"] = "own"  # overwrite any file, none, or only our own earlier output
    group_by: Names = ()
    max_rows: int | None = Field(default=None, gt=0)
    compression: Literal["snappy", "zstd", "gzip", "none"] = "snappy"  # inside a Parquet file
