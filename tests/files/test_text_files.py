"""Quotes, rows that are not data, and text that must arrive as it was typed."""

import csv
import io
import random

import pytest
from support.projects import command

import tieout
from tieout.engines.files.readers import csv_rows
from tieout.errors import ConfigError

KIT = 'id\titem\n1\t"Deluxe kit\n2\tnut\n3\t7" bolt\n4\twasher\n'
BOOKED = "booked;text;amount\n2024-05-01;rent;1,50\n2024-05-02;tea;2,50\n2024-05-03;ink;3,00\n"
SPENT = "what,amount\nrent,10.50\ntea,2.25\nink,4.00\n"


@pytest.mark.parametrize(
    ("content", "message", "setting", "first_cells"),
    [
        (KIT, "line 2: a cell starts with a quote.*file.quoting", {"quoting": False}, "1 2 3 4"),
        (KIT.replace('7" bolt', 'bolt 7"'), "line 2: quotes join several lines", {"quoting": False}, "1 2 3 4"),
        (KIT.replace('7" bolt', 'bolt 7"'), "set it to true", {"quoting": True}, "1 4"),
        ('item,id\n"Best"buy,1\n', "line 2: a cell starts with a quote", {"quoting": False}, '"Best"buy'),
        ('"Best" buy,id\nx,1\n', "line 1: a cell starts with a quote", {"quoting": False}, "x"),
        ("Anna,Leeds,10.50\nBob,York,20.25\n", "row 1 looks like values.*file.header", {"header": False}, "Anna Bob"),
        ("Anna,Leeds,10.50\n", "row 1 looks like values", {"header": False}, "Anna"),
        ("name,2023,2024\nAl,5,6\n", "row 1 looks like values.*skip_rows' to 0", {"skip_rows": 0}, "Al"),
        (BOOKED + "Endsaldo;;7,00\n", "line 5 has 'Endsaldo' in 'booked'.*skip_last", {"skip_last": 1}, "2024-05-01 2024-05-02 2024-05-03"),
        (BOOKED + "2024-05;;9,00\n", "line 5 has '2024-05' in 'booked'", {"skip_last": 1}, "2024-05-01 2024-05-02 2024-05-03"),
        ("id,amount,qty\n,$,-\n1,10.50,3\n2,20.25,1\n", "line 2 has .* in 'amount'", {"skip_if": {"qty": "-"}}, "1 2"),
        ('id,n\n1,"a\nb"\n\n  \n2,c\nSubtotal EU,\n3,d\n', "line 7 has 'Subtotal EU'", {"skip_if": {"ID": "Sub*"}}, "1 2 3"),
        ("id,n\n1,5\n2,6\nid,n\n3,7\n", "line 4 has 'id' in 'id'", {"skip_if": {"id": "id"}}, "1 2 3"),
        ("id,n\n1,5\n2,n/a\n3,7\n", "line 3 has 'n/a'.*file.nulls", {"nulls": "n/a"}, "1 2 3"),
        ("id,n\n1,5\n2,n/a\n3,7\n", "file.types", {"types": {"n": "text"}}, "1 2 3"),
        (SPENT + "Yhteensä,16.75\n", "line 5, the last, looks like a row of totals", {"skip_last": 1}, "rent tea ink"),
        (SPENT + "car,16.75\n", "or to 0 to keep it", {"skip_last": 0}, "rent tea ink car"),
        (SPENT + "\nPrinted today\nPage 1,of 1\n", "line 6 has 1 cell", {"skip_last": 2}, "rent tea ink"),
        ("area,item,n\nEU,a,1.5\nEU,b,2.5\nEU Total,,4\nUS,a,7\nUS,b,1\n", "line 4 looks like a total.*skip_if", {"skip_if": {"area": "* Total"}}, "EU EU US US"),
        (SPENT + "Subtotal,16.75\nPrinted today,\n", "line 5 looks like a total", {"skip_last": 2}, "rent tea ink"),
        (SPENT + "Total,6.25\nx,1\n", "to 0 to keep them", {"skip_last": 0}, "rent tea ink Total x"),
        ("Anna,01067\nBob,04109\n", "row 1 looks like values", {"header": False}, "Anna Bob"),
        ("account;n\n100.200.300;1\n", "'100.200.300' in 'account'.*two ways", {"decimal": ","}, "100200300"),
    ],
)  # fmt: skip
def test_a_file_that_would_be_misread_stops_until_a_setting_settles_it(disk, content, message, setting, first_cells):
    with pytest.raises(ConfigError, match=message):
        disk.write("t.csv", content).table("t.csv")
    assert [row[0] for row in disk.table("t.csv", **setting)[1]] == first_cells.split()


@pytest.mark.parametrize(
    "content",
    [
        "name,n\na,1\nb,2\nc,3\n",
        "name,n\na,5\nb,5\nc,10\n",
        "name,n\na,1\nb,1\nTotal Care,2\nTotal Oil,300\nd,4\n",
        "name,note\na,total loss\nb,x\n",
        "id,name,n\n1,a,5\n2,b,7\n4,c,12\n",
        "id,2023,2024\n1,5,6\n2,7,8\n3,1,1\n",
        'id,size\n1,7" bolt\n2,"5"" nut"\n3,x\n',
        'id,address\n1,"1 High St\nLeeds, UK"\n2,x\n3,y\n',
        'note\na\n""\nb\n',
    ],
)
def test_ordinary_rows_are_not_taken_for_faults(disk, content):
    assert disk.write("t.csv", content).table("t.csv")[1] == list(map(tuple, csv.reader(io.StringIO(content))))[1:]


def test_faults_are_found_and_placed_far_into_a_file(disk, monkeypatch):
    monkeypatch.setattr(csv_rows, "BATCH_BYTES", 2000)
    rows = "name,n\n" + "".join(f"a,{n % 7}\n" for n in range(700))
    with pytest.raises(ConfigError, match="line 702 has 'none'"):
        disk.write("t.csv", rows + "a,none\na,1\n").table("t.csv")
    with pytest.raises(ConfigError, match="line 702, the last, looks like a row of totals"):
        disk.write("t.csv", rows + "Summe,2100\n").table("t.csv")
    assert len(disk.write("t.csv", rows + "b,2101\n").table("t.csv")[1]) == 701
    assert disk.write("t.csv", rows + "a,word\n" * 300).table("t.csv")[0]["n"] == "text"
    with pytest.raises(ConfigError, match="line 702 has 1 cell"):
        disk.write("t.csv", rows + "short\na,1\n").table("t.csv", skip_last=1)


TYPED = ("1,234.50", "05/01/2024", "TRUE")
RAW = "create table t(id int, code text, born text, flag text)"


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_a_text_column_gets_the_text_as_typed(disk, database, engine):
    disk.write("t.csv", 'id,code,BORN,flag\n1,"1,234.50",05/01/2024,TRUE\n')
    target = database(engine, RAW)
    assert tieout.copy(disk.url, "t.csv", target.url, "t").published
    assert target.rows("select code, born, flag from t") == [TYPED]
    ends = [(disk.url, "t.csv"), (target.url, "t")]
    for changed, verdict in [("TRUE", "pass"), ("1", "fail")]:
        target.sql(f"update t set flag = '{changed}'")
        assert [tieout.compare(*one, *other).verdict for one, other in (ends, ends[::-1])] == [verdict] * 2


def test_a_file_is_compared_as_typed_with_the_text_of_another_file(disk):
    disk.write("t.csv", "id,flag\n1,TRUE\n").write("t.jsonl", '{"id":1,"flag":"TRUE"}\n')
    for names in (["t.csv", "t.jsonl"], ["t.jsonl", "t.csv"]):
        assert tieout.compare(disk.url, names[0], disk.url, names[1]).verdict == "pass"


def test_a_window_still_finds_its_day_where_the_target_holds_text(disk, database, folder):
    target = database("duckdb", "create table t(day text, flag text)")
    disk.write("t.csv", "day,flag\n2024-05-01,TRUE\n2024-05-02,TRUE\n")
    folder.pipeline(disk, target, source_has={"table": "t.csv"}, window="day")
    assert folder.run(date="2024-05-02").published
    assert target.rows("select * from t") == [("2024-05-02", "TRUE")]


def test_text_arrives_as_typed_under_a_new_name_in_a_new_table_and_from_json(disk, database):
    disk.write("t.jsonl", '{"on":true,"born":"2024-05-01T08:00:00+07:00"}\n')
    target, rename = database("duckdb", RAW), {"rename": {"on": "flag"}}
    assert tieout.copy(disk.url, "t.jsonl", target.url, "t", source_settings=rename).published
    types = {"types": {"flag": "varchar", "born": "varchar"}}
    assert tieout.copy(disk.url, "t.jsonl", target.url, "u", source_settings=rename, target_settings=types).published
    for table in "tu":
        assert target.rows(f"select flag, born from {table}") == [("true", "2024-05-01T08:00:00+07:00")]


def test_a_column_of_numbers_says_that_a_comma_is_no_list_and_nan_is_no_stray(disk, database):
    target = database("duckdb", "create table t(id int, n decimal(4,1), x double)")
    disk.write("t.csv", 'id,n,x\n1,"1,5",1.5\n2,,NaN\n3,,2\n')
    assert tieout.copy(disk.url, "t.csv", target.url, "t").published
    assert target.rows("select n::text, x::text from t order by id") == [("1.5", "1.5"), (None, "nan"), (None, "2.0")]


PIECES = ["a", "Zoë", "🙂", " ", ",", ";", "\t", "|", '"', '""', "\n", "\r\n", "\r", "\\", "'", "0", "1.5", "TRUE"]
DIALECTS = [
    {"dialect": "excel"},
    {"dialect": "excel-tab"},
    {"dialect": "unix"},
    {"delimiter": ";", "quoting": csv.QUOTE_NONNUMERIC},
    {"delimiter": "|", "quoting": csv.QUOTE_ALL, "lineterminator": "\r"},
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE, "quotechar": None},
]


@pytest.mark.parametrize("dialect", DIALECTS, ids=range(len(DIALECTS)))
def test_random_tables_that_python_writes_are_read_back_unchanged(disk, monkeypatch, dialect):
    is_bare = dialect.get("quoting") == csv.QUOTE_NONE
    pieces = [piece for piece in PIECES if not (is_bare and piece in "\t\r\n")]
    for seed in range(40):
        chance = random.Random(seed)
        names = [f"c{place}" for place in range(chance.randint(1, 4))]
        rows = [
            (chance.randint(-999, 999), *("".join(chance.choices(pieces, k=chance.randint(0, 5))) for _ in names))
            for _ in range(chance.randint(1, 12))
        ]
        csv.writer(text := io.StringIO(), **dialect).writerows([("id", *names), *rows])
        monkeypatch.setattr(csv_rows, "BATCH_BYTES", chance.choice([20, 200, 4_000_000]))
        settings = {"types": dict.fromkeys(names, "text"), **({"quoting": False} if is_bare else {})}
        types, read = disk.write("t.csv", text.getvalue()).table("t.csv", **settings)
        assert list(types) == ["id", *names], seed
        assert [(int(row[0]), *(cell or "" for cell in row[1:])) for row in read] == rows, seed


def test_a_dry_run_of_verify_reads_the_file_by_the_targets_types(folder, database, disk):
    disk.write("t.csv", "id,size\n1,38\n2,XL\n3,40\n")
    target = database("sqlite", "create table t(id int, size text); insert into t values (1, 38), (2, 'XL'), (3, 40)")
    folder.pipeline(disk, target, mode="verify", source_has={"table": "t.csv"})
    assert folder.run().ties_out
    done = command("run", "t", "--dry-run", cwd=folder.root)
    assert (done.returncode, done.stderr) == (0, "")
