"""A table as SQLAlchemy reaches it, which is how Great Expectations reads it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SqlTable:
    url: str = field(repr=False)  # holds the password
    query: str  # selects the rows to check
