"""A stand-in for the Amazon provider's SqlToS3Operator: its arguments and file names, and only what ties out."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tieout.airflow.base import StoppableOperator, runtime
from tieout.airflow.connections import airflow_lookup
from tieout.airflow.definition import Definition
from tieout.airflow.links import RunPageLink
from tieout.config import yaml_file
from tieout.config.connections import Connections
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project
from tieout.errors import ConfigError

_AWS = "aws_default"
_SUFFIX = re.compile(r"\.((csv|json)(\.gz)?|parquet)\Z")
_ANY = None
# The options of pandas that Tieout follows, or that ask for what it does anyway.
_WRITING: dict[str, tuple[Any, ...] | None] = {
    "sep": _ANY,
    "separator": _ANY,
    "header": (True, False),
    "index": (False,),
    "compression": ("gzip", "snappy", "zstd", None),
    "orient": ("records",),
    "lines": (True, False),
    "encoding": ("utf-8", "utf8"),
    "date_format": ("iso",),
    "force_ascii": (False,),
    "engine": ("auto", "pyarrow"),
}
_GROUPING: dict[str, tuple[Any, ...] | None] = {
    **dict.fromkeys(["by", "sort", "as_index", "group_keys", "observed", "maintain_order"], _ANY),
    "dropna": (False,),
}
_READING: dict[str, tuple[Any, ...] | None] = {"dtype_backend": _ANY, "coerce_float": (False,)}


class SqlToS3Operator(StoppableOperator):
    """Returns the run's id. `expectations` and `checks` name files of the project, as in a pipeline."""

    template_fields: Sequence[str] = ("s3_bucket", "s3_key", "query", "sql_conn_id", "aws_conn_id", "page_size")
    template_ext: Sequence[str] = (".sql",)
    template_fields_renderers = {"query": "sql"}  # noqa: RUF012

    def __init__(
        self,
        *,
        query: str,
        s3_bucket: str,
        s3_key: str,
        sql_conn_id: str,
        aws_conn_id: str | None = _AWS,
        replace: bool = False,
        verify: bool | str | None = None,
        file_format: str = "csv",
        max_rows_per_file: int = 0,
        page_size: int | str | None = None,
        groupby_kwargs: dict[str, Any] | None = None,
        parameters: Mapping[str, Any] | Sequence[Any] | None = None,
        df_kwargs: dict[str, Any] | None = None,
        pd_kwargs: dict[str, Any] | None = None,
        read_kwargs: dict[str, Any] | None = None,
        read_pd_kwargs: dict[str, Any] | None = None,
        sql_hook_params: dict[str, Any] | None = None,
        df_type: str = "pandas",
        paginated_sql_statement_clause: str | None = None,
        expectations: Sequence[str] = (),
        checks: Sequence[str] = (),
        allow: Sequence[str] = (),
        project: str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.query, self.sql_conn_id, self.parameters = query, sql_conn_id, parameters
        self.s3_bucket, self.s3_key, self.aws_conn_id = s3_bucket, s3_key, aws_conn_id
        self.replace, self.verify, self.file_format = replace, verify, file_format.lower()
        self.max_rows_per_file, self.page_size = max_rows_per_file, page_size
        self.groupby_kwargs, self.df_kwargs = groupby_kwargs or {}, df_kwargs or pd_kwargs or {}
        self.sql_hook_params = sql_hook_params or {}
        self.expectations, self.checks, self.allow = expectations, checks, allow
        self.project = project and str(project)
        self.operator_extra_links = (RunPageLink(),)
        if self.file_format not in ("csv", "json", "parquet"):
            raise ConfigError(f"{self.task_id}: file_format is csv, json or parquet, and not '{file_format}'.")
        if page_size and max_rows_per_file:
            raise ConfigError(f"{self.task_id}: page_size and max_rows_per_file mean the same. Give one.")
        self._refuse_unknown("df_kwargs", self.df_kwargs, _WRITING)
        self._refuse_unknown("groupby_kwargs", self.groupby_kwargs, _GROUPING)
        self._refuse_unknown("read_kwargs", read_kwargs or read_pd_kwargs or {}, _READING)
        self._refuse_unknown("sql_hook_params", self.sql_hook_params, dict.fromkeys(["schema", "database"], _ANY))

    def execute(self, context: Any) -> str:
        project = Project.of_dag(context["dag"].fileloc, self.project)
        with runtime.fail_unless_transient():
            pipeline = self._pipeline(Connections(project.root, self._lookup))
        return runtime.Task(Definition(project, pipeline), context, self._lookup).run_whole()

    def _pipeline(self, connections: Connections) -> Pipeline:
        options, is_parquet = self.df_kwargs, self.file_format == "parquet"
        packing = options.get("compression", "snappy" if is_parquet else None) or "none"
        if not is_parquet and packing not in ("gzip", "none"):
            raise ConfigError("df_kwargs: CSV and JSON can only be compressed with gzip.")
        by = self.groupby_kwargs.get("by", ())
        file = {
            "format": "jsonl" if self.file_format == "json" and options.get("lines") else self.file_format,
            "replace": bool(self.replace),
            "group_by": [by] if isinstance(by, str) else by,
            "max_rows": self.max_rows_per_file or (None if self.page_size in (0, "0") else self.page_size),
            "delimiter": options.get("sep") or options.get("separator"),
            "header": options.get("header", True),
        } | ({"compression": packing} if is_parquet else {})
        key = f"{_SUFFIX.sub('', self.s3_key)}.{self.file_format}{'.gz' * (packing == 'gzip' and not is_parquet)}"
        query = self.query
        if self.parameters:
            query = runtime.with_parameters(query, self.parameters, connections.address(self.sql_conn_id))
        given = {
            "name": re.sub(r"[^\w-]", "_", f"{self.dag_id}-{self.task_id}")[-100:],
            "source": {"connection": self.sql_conn_id, "query": query},
            "target": {"connection": self.aws_conn_id or _AWS, "table": f"s3://{self.s3_bucket}/{key}", "file": file},
            "expectations": self.expectations,
            "checks": self.checks,
            "allow": self.allow,
        }
        return yaml_file.validate(Pipeline, given)

    def _lookup(self, name: str) -> dict[str, Any] | None:
        if name != (self.aws_conn_id or _AWS):
            database = self.sql_hook_params.get("database") or self.sql_hook_params.get("schema")
            fields = airflow_lookup(name)
            return fields | {"schema": database} if fields and database else fields
        fields = airflow_lookup(name) if self.aws_conn_id else None
        if not fields and name == _AWS:  # as in Airflow's hook, boto3 then finds the keys itself
            fields = {"conn_type": "aws", "extra": {}}
        if fields and self.verify is not None:
            fields["extra"] = fields["extra"] | {"verify": self.verify}
        return fields

    def _refuse_unknown(self, argument: str, given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
        for name, value in given.items():
            if name not in known or (known[name] is not _ANY and value not in known[name]):
                raise ConfigError(
                    f"{self.task_id}: Tieout cannot follow '{name}' in {argument} as given, and will not ignore it. "
                    "Remove it, or do the same in the query."
                )
