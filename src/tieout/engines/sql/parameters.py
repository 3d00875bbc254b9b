"""A query's parameters as literals. Rows are streamed by COPY and its like, which take no parameters."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from datetime import date, time
from decimal import Decimal
from typing import Any

from tieout.config.address import Address
from tieout.engines import connect
from tieout.engines.sql.engine import SqlEngine
from tieout.errors import ConfigError


def with_parameters(query: str, parameters: Mapping[str, Any] | Sequence[Any], address: Address) -> str:
    if address.engine not in ("postgres", "mysql", "mssql"):
        raise ConfigError("'parameters' works with PostgreSQL, MySQL and SQL Server. Use a template in the query.")
    with closing(connect(address)) as engine:
        assert isinstance(engine, SqlEngine)
        quote = engine.session.literal
        try:
            if isinstance(parameters, Mapping):
                return query % {name: _literal(value, quote) for name, value in parameters.items()}
            return query % tuple(_literal(value, quote) for value in parameters)
        except (KeyError, TypeError, ValueError) as error:
            raise ConfigError(f"'parameters' do not fit the query's %s or %(name)s: {error}.") from None


def _literal(value: Any, quote: Callable[[str], str]) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return quote(str(int(value)))  # the one spelling that all three servers take for a truth value
    if isinstance(value, int | float | Decimal) and Decimal(value).is_finite():
        return f"({value})" if value < 0 else str(value)
    if isinstance(value, tuple | list):
        return f"({', '.join(_literal(one, quote) for one in value)})"
    if isinstance(value, str | date | time):
        return quote(str(value))
    raise TypeError(f"a {type(value).__name__} cannot be written in SQL")
