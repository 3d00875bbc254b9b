"""A `DbApiHook` on Tieout's read-only session, so that SQL checks need no provider for the engine."""

from collections.abc import Sequence
from typing import Any, Self

from airflow.providers.common.sql.hooks.sql import DbApiHook

from tieout.engines.sql.session import Answer
from tieout.steps.sql_checks import Query, truth_values


class SessionHook(DbApiHook):
    conn_name_attr = "conn_id"

    def __init__(self, conn_id: str, query: Query) -> None:
        super().__init__(conn_id, log_sql=False)  # the operator logs it
        self._query = query
        self.rows: list[dict[str, bool]] = []

    def get_conn(self) -> Any:
        return _Connection(self._query)

    def get_first(self, sql: Any, parameters: Any = None) -> dict[str, bool] | None:
        """SQLCheckOperator judges only this row. So that every row counts, one that fails comes first."""
        records = self.get_records(sql, parameters)
        self.rows = truth_values(Answer([field[0] for field in self.last_description or ()], records or []))
        return min(self.rows, key=lambda row: all(row.values()), default=None)


class _Connection:
    """As much of PEP 249 as the hook uses. It is its own cursor, and the session's transaction is not its to end."""

    rowcount = -1

    def __init__(self, query: Query) -> None:
        self._query, self._answer = query, Answer([], [])

    @property
    def description(self) -> list[tuple[str]] | None:
        return [(name,) for name in self._answer.names] or None

    def cursor(self) -> Self:
        return self

    def execute(self, sql: str) -> None:
        self._answer = self._query(sql)

    def fetchall(self) -> Sequence[Any]:
        return self._answer.rows

    def commit(self) -> None: ...

    def close(self) -> None: ...
