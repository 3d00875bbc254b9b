import pytest

from tieout.config.project import read_pipeline
from tieout.errors import ConfigError

ENDS = "source: {connection: erp, table: t}\ntarget: {connection: reporting, table: t}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENDS + "shedule: '@daily'", ":3:1: unknown key 'shedule'. Did you mean 'schedule'?"),
        (ENDS + "reconcile:\n  tolerance:\n    amount_totl: 1", ":5:5: unknown key 'amount_totl' in 'reconcile.tolerance'. Did you mean 'amount_total'?"),
        (ENDS + "values:\n  hired: {to_nul: x}", ":4:11: unknown key 'to_nul' in 'values.hired'. Did you mean 'to_null'?"),
        (ENDS + "then:\n  taget: {}", "unknown key 'taget' in 'then'. Did you mean 'target'?"),
        (ENDS + "timezone: Asia/Dakha", "unknown time zone 'Asia/Dakha'. Did you mean 'Asia/Dhaka'?"),
        (ENDS + "mode: append", ":3:1: mode: expected 'replace', 'merge' or 'verify'."),
        (ENDS + "schedule: @daily", ":3:11: not valid YAML"),
        (ENDS + "key: a\nkey: b", ":4:1: 'key' is given twice"),
        (ENDS + "window:\n\tcolumn: a", "a tab. Indent with spaces."),
        (ENDS + "retry_delay: 5", "'5' is not a time such as 90s"),
        (ENDS + "reconcile: {tolerance: {row_count: 0.5}}", "give a whole number of rows"),
        (ENDS + "start_date: 01/05/2024", ":3:1: start_date: '01/05/2024' is not a date. Write it as YYYY-MM-DD."),
        ("mode:\xa0merge\n" + ENDS, ":1: a no-break space"),
        ("```yaml\n" + ENDS + "```", ":1:1: not valid YAML: a backtick"),
        ("source: {connection: erp, table: t}", "'target' is missing"),
        ("", "expected settings such as 'source:'"),
    ],
)  # fmt: skip
def test_a_mistake_is_named_with_its_file_and_place(tmp_path, text, message):
    (path := tmp_path / "t.yaml").write_text(text)
    with pytest.raises(ConfigError) as raised:
        read_pipeline(path)
    assert str(raised.value).startswith(str(path))
    assert message in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved_and_scalars_stay_as_typed(tmp_path, encoding):
    text = ENDS + "key: [no, 010]\nreconcile: {tolerance: {amount_total: 0.10}}\n"
    (path := tmp_path / "t.yaml").write_text(text, encoding, newline="\r\n")
    pipeline = read_pipeline(path)
    assert (pipeline.key, pipeline.reconcile.tolerance.amount_total["*"].fail) == (("no", "010"), "0.10")


def test_of_merged_anchors_the_first_wins_and_own_keys_win_over_all(tmp_path):
    rules = "values:\n  a: &a {round: 1, cut: 5}\n  b: &b {round: 2, trim: true}\n  c: {<<: [*a, *b], cut: 9}\n"
    (path := tmp_path / "t.yaml").write_text(ENDS + rules)
    rule = read_pipeline(path).values["c"]
    assert (rule.round, rule.trim, rule.cut) == (1, True, 9)
