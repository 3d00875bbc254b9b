"""The expectations about a column's type. Great Expectations cannot see a query's types, so they are judged here."""

import re
from collections.abc import Sequence

from great_expectations.core import ExpectationValidationResult
from great_expectations.expectations.expectation import Expectation

from tieout.errors import suggestion
from tieout.quality import results
from tieout.types.column import Column, find, parse_type

TYPE_EXPECTATIONS = {
    "expect_column_type_to_be": "type_",
    "expect_column_values_to_be_of_type": "type_",
    "expect_column_values_to_be_in_type_list": "type_list",
}
_SYNONYMS = {
    "int": "integer",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "numeric": "decimal",
    "bool": "boolean",
    "character varying": "varchar",
    "character": "char",
    "double precision": "double",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    "time without time zone": "time",
}


def judge_type(expectation: Expectation, columns: Sequence[Column]) -> ExpectationValidationResult:
    given = expectation.configuration.kwargs
    if not (column := find(columns, given["column"])):
        hint = suggestion(given["column"], (column.name for column in columns))
        return results.not_run(expectation, f'Error: The column "{given["column"]}" does not exist.{hint}')
    wanted, declared = given.get(TYPE_EXPECTATIONS[expectation.expectation_type]), column.declared or column.kind.value
    names = [wanted] if isinstance(wanted, str) else wanted
    success = names is None or any(_is_same(name, declared) for name in names)
    return ExpectationValidationResult(success, expectation.configuration, {"observed_value": declared})


def _is_same(wanted: str, declared: str) -> bool:
    """A size counts only where `wanted` gives one."""
    one, other = parse_type(re.sub(r"[_\s]+", " ", wanted)), parse_type(re.sub(r"[_\s]+", " ", declared))
    same_size = one.first is None or (one.first, one.second or 0) == (other.first, other.second or 0)
    return same_size and _SYNONYMS.get(one.name, one.name) == _SYNONYMS.get(other.name, other.name)
