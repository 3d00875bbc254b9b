"""Each of Great Expectations' own expectations either runs, and can both pass and fail, or is refused beforehand."""

import json

import pytest
from great_expectations.expectations import registry

from tieout.errors import ConfigError
from tieout.quality import check_suite

TABLE = """
create table t (id integer primary key, n integer, twin integer, amount decimal(9, 2), code varchar(9), gap integer, day date);
insert into t values (1, 9, 1, 1.50, 'ab', null, '2024-05-01'), (2, 8, 2, 2.25, 'ac', null, '2024-05-02'),
    (3, 7, 3, 3.00, 'ab', null, '2024-05-03'), (4, 6, 4, 99.00, 'ad', null, '2024-05-04')
"""
COLUMNS = ["id", "n", "twin", "amount", "code", "gap", "day"]
CODE, AMOUNT, ID = {"column": "code"}, {"column": "amount"}, {"column": "id"}
PAIR = {"column_A": "n", "column_B": "id"}


def between(column, low, high):
    return column | {"min_value": low, "max_value": high}, {"min_value": high + 1, "max_value": high + 2}


def shares(*weights):
    return {"partition_object": {"values": ["ab", "ac", "ad"], "weights": weights}}


def median(low, high):
    return {"quantile_ranges": {"quantiles": [0.5], "value_ranges": [[low, high]]}}


# The arguments with which each is met, and the change with which it is not.
RUNS = {
    "column_distinct_values_to_be_in_set": (CODE | {"value_set": ["ab", "ac", "ad"]}, {"value_set": ["ab"]}),
    "column_distinct_values_to_contain_set": (CODE | {"value_set": ["ab"]}, {"value_set": ["x"]}),
    "column_distinct_values_to_equal_set": (CODE | {"value_set": ["ab", "ac", "ad"]}, {"value_set": ["ab"]}),
    "column_kl_divergence_to_be_less_than": (
        CODE | shares(0.5, 0.25, 0.25) | {"threshold": 0.1},
        shares(0.1, 0.1, 0.8),
    ),
    "column_max_to_be_between": between(AMOUNT, 99, 99),
    "column_mean_to_be_between": between(AMOUNT, 26, 27),
    "column_median_to_be_between": between(AMOUNT, 2, 3),
    "column_min_to_be_between": between(AMOUNT, 1, 2),
    "column_most_common_value_to_be_in_set": (CODE | {"value_set": ["ab"]}, {"value_set": ["ac"]}),
    "column_pair_values_a_to_be_greater_than_b": (PAIR, {"column_A": "twin"}),
    "column_pair_values_to_be_equal": (PAIR | {"column_A": "twin"}, PAIR),
    "column_pair_values_to_be_in_set": (
        PAIR | {"value_pairs_set": [[9, 1], [8, 2], [7, 3], [6, 4]]},
        {"value_pairs_set": [[9, 1]]},
    ),
    "column_proportion_of_non_null_values_to_be_between": (CODE | {"min_value": 1}, {"column": "gap"}),
    "column_proportion_of_unique_values_to_be_between": (ID | {"min_value": 1}, CODE),
    "column_quantile_values_to_be_between": (AMOUNT | median(2, 3), median(4, 5)),
    "column_stdev_to_be_between": between(AMOUNT, 48, 49),
    "column_sum_to_be_between": between(AMOUNT, 105, 106),
    "column_to_exist": (ID, {"column": "absent"}),
    "column_type_to_be": (ID | {"type_": "INTEGER"}, CODE),
    "column_unique_value_count_to_be_between": between(CODE, 3, 3),
    "column_value_lengths_to_be_between": between(CODE, 2, 2),
    "column_value_lengths_to_equal": (CODE | {"value": 2}, {"value": 3}),
    "column_value_z_scores_to_be_less_than": (AMOUNT | {"threshold": 2, "double_sided": True}, {"threshold": 1}),
    "column_values_to_be_between": between(AMOUNT, 1, 99),
    "column_values_to_be_in_set": (CODE | {"value_set": ["ab", "ac", "ad"]}, {"value_set": ["ab"]}),
    "column_values_to_be_in_type_list": (CODE | {"type_list": ["DATE", "VARCHAR"]}, ID),
    "column_values_to_be_null": ({"column": "gap"}, ID),
    "column_values_to_be_of_type": ({"column": "day", "type_": "DATE"}, AMOUNT),
    "column_values_to_be_unique": (ID, CODE),
    "column_values_to_match_like_pattern": (CODE | {"like_pattern": "a%"}, {"like_pattern": "%b"}),
    "column_values_to_match_like_pattern_list": (CODE | {"like_pattern_list": ["a%"]}, {"like_pattern_list": ["%b"]}),
    "column_values_to_match_regex": (CODE | {"regex": "^a"}, {"regex": "b$"}),
    "column_values_to_match_regex_list": (CODE | {"regex_list": ["^a"]}, {"regex_list": ["b$"]}),
    "column_values_to_not_be_in_set": (CODE | {"value_set": ["x"]}, {"value_set": ["ab"]}),
    "column_values_to_not_be_null": (ID, {"column": "gap"}),
    "column_values_to_not_be_outliers": (ID, AMOUNT),
    "column_values_to_not_match_like_pattern": (CODE | {"like_pattern": "x%"}, {"like_pattern": "%b"}),
    "column_values_to_not_match_like_pattern_list": (
        CODE | {"like_pattern_list": ["x%"]},
        {"like_pattern_list": ["%b"]},
    ),
    "column_values_to_not_match_regex": (CODE | {"regex": "^x"}, {"regex": "b$"}),
    "column_values_to_not_match_regex_list": (CODE | {"regex_list": ["^x"]}, {"regex_list": ["b$"]}),
    "compound_columns_to_be_unique": ({"column_list": ["id", "code"]}, {"column_list": ["code", "gap"]}),
    "multicolumn_sum_to_equal": ({"column_list": ["id", "n"], "sum_total": 10}, {"sum_total": 9}),
    "multicolumn_values_to_be_equal": ({"column_list": ["id", "twin"]}, {"column_list": ["id", "n"]}),
    "table_column_count_to_be_between": between({}, 7, 7),
    "table_column_count_to_equal": ({"value": 7}, {"value": 6}),
    "table_columns_to_match_ordered_list": ({"column_list": COLUMNS}, {"column_list": COLUMNS[::-1]}),
    "table_columns_to_match_set": ({"column_set": COLUMNS[::-1]}, {"column_set": COLUMNS[1:]}),
    "table_row_count_to_be_between": between({}, 4, 4),
    "table_row_count_to_equal": ({"value": 4}, {"value": 5}),
    "unexpected_rows_expectation": (
        {"unexpected_rows_query": "SELECT * FROM {batch} WHERE id > 4"},
        {"unexpected_rows_query": "SELECT * FROM {batch} WHERE id > 3"},
    ),
    "select_column_values_to_be_unique_within_record": ({"column_list": ["id", "n"]}, {"column_list": ["id", "twin"]}),
}
BUILT_IN = [
    name
    for name in registry.list_registered_expectation_implementations()
    if registry.get_expectation_impl(name).__module__.startswith("great_expectations.")
]


def full_name(name):
    return name if name in BUILT_IN else f"expect_{name}"


@pytest.mark.parametrize("name", sorted(set(BUILT_IN) - set(map(full_name, RUNS))))
def test_one_that_cannot_run_is_refused_with_what_to_use(project, write_suite, name):
    with pytest.raises(ConfigError, match=rf"expectation 1 \({name}\): .* Use "):
        check_suite(project, write_suite("orders", {"type": name}))


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "mysql"])
def test_all_the_others_pass_and_fail_on_a_real_run(folder, database, engine):
    suite = [
        {"type": full_name(name), "kwargs": kwargs, "description": f"{name} {status}"}
        for name, (met, change) in RUNS.items()
        for status, kwargs in (("pass", met), ("fail", met | change))
    ]
    folder.write("expectations/all.json", json.dumps({"expectations": suite}))
    # A merge into a table that has rows gives suites the most deeply nested query.
    target = database(engine, TABLE + "; update t set n = 0 where id = 1; delete from t where id = 2")
    folder.pipeline(database(engine, TABLE), target, mode="merge", expectations=["all"])
    checks = [check for check in folder.run().checks if check.name == "expectation"]
    assert len(checks) == len(suite)
    wrong = [(one.summary, one.example) for one in checks if not one.summary.partition(":")[0].endswith(one.status)]
    assert wrong == []
