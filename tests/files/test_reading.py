import gzip

import pytest

import tieout
from tieout.engines.files.readers import csv_rows
from tieout.engines.files.readers.json_reader import records_in, source_of
from tieout.errors import ConfigError, TransientError
from tieout.model.selection import Filter, Selection

CLEAN = "id,code,amount,day\n1,0042,1234.50,2024-05-13\n2,Zoë,-0.25,2024-05-01\n"
TYPES = {"id": "integer", "code": "text", "amount": "decimal", "day": "date"}
ROWS = [("1", "0042", "1234.50", "2024-05-13"), ("2", "Zoë", "-0.25", "2024-05-01")]
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "german": "id;code;amount;day\n1;0042;1.234,50;13.05.2024\n2;Zoë;-0,25;01.05.2024\n",
    "french": "sep=;\nid;code;amount;day\n1;0042;1\u202f234,50;13/05/2024\n2;Zoë;-0,25;01/05/2024\n",
    "american": 'id,code,amount,day\n1,0042,"1,234.50",5/13/2024\n2,Zoë,-0.25,5/1/2024\n',
    "month names": 'id,code,amount,day\n1,0042,1234.50,13-May-2024\n2,Zoë,-0.25,"May 1, 2024"\n',
    "title": "Orders\n\n" + CLEAN,
    "padded title and note": "Orders,,,\nExported,today,,\n,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n2", "\n\n,,,\n  \n2") + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Zoë", '"Zoë"'),
    "accountants": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "title with no gap": "Orders\n" + CLEAN,
    "padded": " id ,code, amount ,day\n 1,0042, 1234.50 ,2024-05-13 \n2,Zoë,-0.25, 2024-05-01\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_csv_reads_the_same_however_it_was_saved(disk, way):
    assert disk.write("t.csv", SAVED[way]).table("t.csv") == (TYPES, ROWS)


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        (["7", "0042"], "text", None),
        (["12e3", "7"], "text", None),
        (["555 123 456"], "text", None),
        (["1,2", "3,4"], "text", None),
        (["192.168.100.200", "10.100.120.130"], "text", None),
        (["12", "14b", "7", "9"], "text", None),
        ([".097", "-.5", "1.5"], "decimal", ["0.097", "-0.5", "1.5"]),
        (["+1.50", "-2.50"], "decimal", ["1.50", "-2.50"]),
        (["2024-02-30"], "text", None),
        (["None", "NULL", "1"], "text", None),
        (["123456789012345678901234567890", "1"], "decimal", None),
        (["0.1000000000000000000001"], "decimal", None),
        (["1.5e-07", "2"], "decimal", ["0.00000015", "2"]),
        (["TRUE", "false"], "boolean", ["1", "0"]),
        (["2024-05-01T08:00:00+07:00"], "instant", ["2024-05-01 01:00:00"]),
        (["5/13/2024 12:05 AM", "5/1/2024 1:00 PM"], "timestamp", ["2024-05-13 00:05:00", "2024-05-01 13:00:00"]),
    ],
)
def test_a_type_is_chosen_only_when_every_value_fits_it(disk, values, kind, read):
    disk.write("t.csv", "v,n\n" + "".join(f'"{value}",1\n' for value in values))
    types, rows = disk.table("t.csv")
    assert (types["v"], [row[0] for row in rows]) == (kind, read or values)


def test_the_last_row_of_a_long_file_counts(disk):
    types, rows = disk.write("t.csv", "a,b\n" + "1000000,2000000\n" * 200_000 + "007,2.5\n").table("t.csv")
    assert (types, rows[-1], len(rows)) == ({"a": "text", "b": "decimal"}, ("007", "2.5"), 200_001)


@pytest.mark.parametrize(
    ("content", "message", "setting", "rows"),
    [
        ("d,n\n01/02/2024,1\n", "'01/02/2024' in 'd'.*day_first", {"day_first": True}, [("2024-02-01", "1")]),
        ("a;n\n1.234;1\n", "'1.234' in 'a'.*file.decimal", {"decimal": ","}, [("1234", "1")]),
        ('a,n\n"1,234",1\n', "'1,234' in 'a'.*file.decimal", {"decimal": "."}, [("1234", "1")]),
        ("d,n\n13/05/24,1\n", "no century", {"types": {"d": "text"}}, [("13/05/24", "1")]),
        ("a,n\né,1\n".encode("cp1252"), "not UTF-8.*file.encoding", {"encoding": "cp1252"}, [("é", "1")]),
        ("a,n\né,1\n".encode("utf-16"), "not UTF-8.*file.encoding", {"encoding": "utf-16"}, [("é", "1")]),
        ("a,n\nx,1\nTotal,1\n", "row of totals.*skip_last", {"skip_last": 1}, [("x", "1")]),
        ("tags\na|b\nc|d\n", "title, or the header", {"skip_rows": 0}, [("a|b",), ("c|d",)]),
        ("Staff\nname;city\nAl;Oslo\n", "title, or the header", {"skip_rows": 1}, [("Al", "Oslo")]),
        ("0,1\n5,6\n", "not like a header", {"skip_rows": 0}, [("5", "6")]),
        ("a,n\n,$\nx,1\n", r"line 2 has '\$' in 'n'.*file.skip_if", {"skip_if": {"n": "$"}}, [("x", "1")]),
        ("x,y,\na,b,c\n1,2,3\n", "column 3 has values.*skip_rows", {"skip_rows": 1}, [("1", "2", "3")]),
    ],
)
def test_what_is_unclear_is_refused_until_a_setting_settles_it(disk, content, message, setting, rows):
    with pytest.raises(ConfigError, match=message):
        disk.write("t.csv", content).table("t.csv")
    assert disk.table("t.csv", **setting)[1] == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "no header"),
        ("t.csv", "a,a\n1,2\n", "two columns named 'a'"),
        ("t.csv", "a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cell"),
        ("t.csv", 'a,b\n1,"open\n2,x\n', "quote is never closed"),
        ("t.csv", ",".join(f"c{n}" for n in range(5000)), "over 4,096 columns"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-12], "damaged"),
        ("t.parquet", CLEAN, "damaged"),
        ("t.xlsx", "PK", "not an Excel workbook"),
        ("t.xls", "PK", "end the name in"),
        ("t.jsonl", '{"a":1}\n{"a":\n', "line 2"),
        ("t.json", "[1]", "must be a JSON object"),
        ("t.json", '{"data":[]}', "'records'. Known: data"),
        ("t.json", '[{"a":' + "[" * 200 + "]" * 200 + "}]", "over 100 levels"),
        ("t.json", "[" * 100_000, "over 100 levels"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(disk, name, content, message):
    with pytest.raises(ConfigError, match=message):
        disk.write(name, content).table(name)


def test_a_row_may_be_far_longer_than_a_batch_but_not_longer_than_the_limit(disk, monkeypatch):
    long = "a line,\n" * 600_000
    assert disk.write("t.csv", f'n,v\n1,"{long}"\n2,x\n').table("t.csv")[1] == [("1", long), ("2", "x")]
    monkeypatch.setattr(csv_rows, "MAX_ROW_CHARACTERS", 3_000_000)
    with pytest.raises(ConfigError, match="over the limit of 3,000,000"):
        disk.table("t.csv")


def test_named_types_are_followed_and_never_round(disk):
    disk.write("t.csv", "a,b,c,d\n007,1,1.5,N/A\n8,0,2,3\n")
    types = {"A": "integer", "b": "boolean", "c": "decimal(6,2)"}
    assert disk.table("t.csv", types=types, nulls="N/A") == (
        {"a": "integer", "b": "boolean", "c": "decimal(6,2)", "d": "integer"},
        [("7", "1", "1.5", None), ("8", "0", "2", "3")],
    )
    for name, declared, value in [("c", "integer", "1.5"), ("c", "decimal(6,0)", "1.5"), ("d", "float", "N/A")]:
        with pytest.raises(ConfigError, match=f"'{value}' in '{name}' does not fit"):
            disk.table("t.csv", types={name: declared})


def test_json_keeps_its_own_types_and_every_digit(disk):
    lines = ['{"n":123456789012345678901,"x":0.10,"s":"42","o":{"k":1.10}}', '{"x":1e2,"s":"","o":"text","b":true}']
    expected = (
        {"n": "decimal", "x": "decimal", "s": "text", "o": "json", "b": "boolean"},
        [("123456789012345678901", "0.10", "42", '{"k":1.10}', None), (None, "100", "", '"text"', "1")],
    )
    assert disk.write("t.jsonl", "\ufeff" + "\r\n\r\n".join(lines)).table("t.jsonl") == expected
    assert disk.write("t.json", f'{{"a":{{"b":[{",".join(lines)}]}}}}').table("t.json", records="a.b") == expected


def test_records_can_be_filtered_by_value_and_not_by_spelling():
    document = b'[{"n":9,"at":"2024-05-01T23:30:00-02:00"},{"n":10,"at":"2024-05-01T00:00:00Z"},{"n":null}]'
    rows = source_of(records_in(document, None, "api"), "api")

    def numbers(wanted):
        return [value for batch in rows.within(wanted).read(["n"]) for value in batch["n"].to_pylist()]

    assert numbers(Filter("n", low="10", nulls=True)) == ["10", None]
    assert numbers(Filter("n", values=("9.0",))) == ["9"]
    assert numbers(Filter("at", "2024-05-01", "2024-05-02")) == ["10"]


def test_a_glob_reads_its_files_as_one_table(place):
    place.write("d/a.csv", "n,v\n1,2\n").write("d/b.csv", "v;n\n007;2\n").write("d/old/c.csv", "n,v\n3,4\n")
    place.write("d/_notes.csv", "x\n")
    assert place.table("d/*.csv") == ({"n": "integer", "v": "text"}, [("1", "2"), ("2", "007")])
    assert len(place.table("**/*.csv")[1]) == 3
    assert place.engine().tables("d") == ["d/a.csv", "d/b.csv"]
    with pytest.raises(ConfigError, match=r"no file 'd/aa.csv'. Did you mean 'a.csv'"):
        place.table("d/aa.csv")
    with pytest.raises(ConfigError, match="only one has 'extra'"):
        place.write("d/z.csv", "n,v,extra\n").table("d/*.csv")
    with pytest.raises(ConfigError, match="not a file inside it"):
        place.table("../d/a.csv")


@pytest.mark.parametrize("split", [{}, {"max_rows": 1}])
def test_a_pattern_does_not_read_its_own_output(place, split):
    place.write("jan.csv", "id,v\n1,a\n2,b\n")
    for _ in range(2):
        assert tieout.copy(place.url, "*.csv", place.url, "all.csv", target_settings={"file": split}).published
    assert place.table("all.csv")[1] == [("1", "a"), ("2", "b")]
    assert tieout.compare(place.url, "*.csv", place.url, "all.csv").verdict == "pass"


def test_a_pattern_does_not_read_its_output_of_another_day(disk, folder):
    disk.write("seed.txt", "id\n1\n").write("all_2020-01-01.csv", "id\n2\n")
    assert tieout.copy(disk.url, "seed.txt", disk.url, "all_eu.csv").published
    folder.pipeline(disk, disk, source_has={"table": "*.csv"}, target_has={"table": "all_{{ day }}.csv"})
    for day in ("2024-05-01", "2024-05-02"):
        assert folder.run(date=day).published
        assert sorted(disk.table(f"all_{day}.csv")[1]) == [("1",), ("2",)]


def test_a_file_that_changes_between_two_readings_is_not_mixed(place):
    source = place.write("t.csv", "n\n1\n").engine().source(Selection("t.csv"))
    place.write("t.csv", "n\n2\n")
    with pytest.raises(TransientError, match="changed while it was being read"):
        list(source.read(["n"]))
