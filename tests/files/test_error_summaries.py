import pytest

from tieout.errors import ConfigError, ErrorKind


@pytest.mark.parametrize(
    ("name", "content", "options", "value", "kept"),
    [
        ("t.csv", "a,n\nx,1\ny,\nz,secret\n", {"types": {"n": "integer"}}, "secret", "'n' .*integer.*line 4"),
        ("t.csv", "a,n\nx,1.257\n", {"types": {"n": "decimal(9,2)"}}, "1.257", "'n' does not fit"),
        ("t.csv", "a,born\nx,01/02/1987\n", {}, "1987", "'born' can be read in two ways"),
        ("t.csv", "a;pay\nx;7.654\n", {}, "7.654", "'pay' can be read in two ways"),
        ("t.csv", "a,born\nx,13/02/87\n", {}, "13/02", "'born' looks like a date"),
        ("t.csv", 'a,b\n1,"secret\n2,x\n', {}, "secret", "line 2: a quote is never closed"),
        ("t.csv", 'a,b\n1,"secret" word\n', {}, "secret", "line 2: a cell starts with a quote"),
        ("t.csv", "a,n\nx,1\ny,2\nz,secret\n", {}, "secret", "line 4 has a value in 'n'"),
        ("t.csv", "secret,secret\n1,2\n", {}, "secret", "row 1, has two columns"),
        ("t.jsonl", '{"n":1}\n{"n":"secret"}\n', {"types": {"n": "integer"}}, "secret", "'n' .*record 2"),
        ("t.jsonl", '{"n":1}\n{"n":secret}\n', {}, "invalid character", "line 2"),
        ("t.json", '{"secret":{"n":1}}', {}, "secret", "is not a list.*jsonl"),
        ("t.csv.gz", "Zq,n\n", {}, "Zq", "is damaged"),
    ],
)
def test_a_summary_says_where_and_leaves_the_value_out(disk, name, content, options, value, kept):
    with pytest.raises(ConfigError) as caught:
        disk.write(name, content).table(name, **options)
    error = caught.value
    assert error.kind is ErrorKind.DATA and value in str(error)
    assert value not in error.summary.removeprefix(disk.url)
    with pytest.raises(ConfigError, match=f"{name}.*{kept}"):
        raise error.masked()
