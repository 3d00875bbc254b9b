"""Input past a limit is refused by name, before it is worked on."""

import pytest

import tieout
from tieout.errors import ConfigError, TieoutError

BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 15))
# A mistake after the limit shows whether the rest of the file was read.
UNREAD = "\n\t"


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param("#" * 1_000_001 + UNREAD, "1,000,000 bytes", id="size"),
        pytest.param("a: " + "[" * 30 + "]" * 30, "20 levels", id="nesting"),
        pytest.param("a: " + "[" * 100_000 + UNREAD, "20 levels", id="nesting past the stack"),
        pytest.param("a: &a [*a]", "20 levels", id="an alias of itself"),
        pytest.param(BOMB, "50,000 values", id="an alias bomb"),
        pytest.param("a: [" + "x," * 51_000 + "]" + UNREAD, "50,000 values", id="values"),
    ],
)
def test_a_pipeline_past_a_limit_is_refused(folder, text, limit):
    folder.write("dags/t.yaml", text)
    with pytest.raises(ConfigError, match=rf"t\.yaml.*limit of.*{limit}"):
        folder.run()


def test_too_many_columns_are_refused_before_anything_is_staged(database):
    columns = ", ".join(f"c{number} integer" for number in range(4097))
    source, target = database("duckdb", f"create table t ({columns})"), database("sqlite")
    with pytest.raises(TieoutError, match=r"4,097 columns.*4,096"):
        tieout.copy(source.url, "t", target.url, "t")
    assert target.tables() == []
