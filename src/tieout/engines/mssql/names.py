"""Table names as T-SQL writes them."""

import re

from tieout.engines.sql.session import TableName
from tieout.errors import ConfigError

_PART = r"\[(?:[^\]]|\]\])+\]|[^.\[\]]*"
_NAME = re.compile(rf"(?:(?:({_PART})\.)?({_PART})\.)?({_PART})")


def resolved(name: TableName, database: str, label: str) -> TableName:
    """Without brackets, and without the database's name. A name that is no such thing stays as it is."""
    if not (found := _NAME.fullmatch(".".join(filter(None, name)))) or (not name.schema and "[" not in name.name):
        return name
    home, schema, table = (part[1:-1].replace("]]", "]") if part.startswith("[") else part for part in found.groups(""))
    if home and home.casefold() != database.casefold():
        raise ConfigError(
            f"{label}: {found[0]} is in the database {home}. Connect to that one, or select from it in a 'query'."
        )
    return TableName(schema or None, table)
