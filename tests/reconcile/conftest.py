import pytest

import tieout


@pytest.fixture
def compared(database):
    """Compares two tables of the same columns, given as SQL rows."""

    def compare(columns, before, after, engine="duckdb", target_columns=None, **settings):
        source, target = (
            database(engine, f"create table t({declared}); insert into t {rows}")
            for declared, rows in ((columns, before), (target_columns or columns, after))
        )
        return tieout.compare(source.url, "t", target.url, "t", **settings)

    return compare
