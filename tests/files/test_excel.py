import io
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest

import tieout
from tieout.engines.files.readers import excel
from tieout.errors import ConfigError, ErrorKind, TieoutError

SHEET = "xl/worksheets/sheet1.xml"
PLAIN = [["id", "amount"], [1, 10.5], [2, 20.25]]


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, shown_as in dict(formats).items():
            sheet[cell].number_format = shown_as
    book.save(out := io.BytesIO())
    return out.getvalue()


def edited(content, part, old, new):
    """As another program would have written it."""
    with zipfile.ZipFile(io.BytesIO(content)) as given, zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        assert old in given.read(part)
        for name in given.namelist():
            archive.writestr(name, given.read(name).replace(old, new) if name == part else given.read(name))
    return out.getvalue()


def test_a_sheet_is_copied_and_compared_with_the_values_that_were_typed(place, database):
    rows = [
        ["Ledger, May"],
        [],
        [None, "id", "account", "zip", "booked", "amount", "paid"],
        [None, 1, "0042", 1067, date(2024, 5, 1), 1234.56, True],
        [],
        [None, 2, "4711", 80331, date(2024, 5, 13), 0.1 + 0.7, False],
    ]
    place.write("t.xlsx", workbook({"D4": "00000", "D6": "00000", "F4": "#,##0"}, May=rows, Empty=[]))
    target = database("postgres")
    assert tieout.copy(place.url, "t.xlsx", target.url, "t").published
    assert target.rows("select * from t order by id") == [
        (1, "0042", "01067", date(2024, 5, 1), Decimal("1234.56"), True),
        (2, "4711", "80331", date(2024, 5, 13), Decimal("0.8"), False),
    ]
    assert tieout.compare(target.url, "t", place.url, "t.xlsx", key="id").verdict == "pass"
    target.sql("update t set amount = 0.81 where id = 2")
    assert tieout.compare(place.url, "t.xlsx", target.url, "t", key="id").verdict == "fail"
    with pytest.raises(TieoutError, match="read, but not written"):
        tieout.copy(target.url, "t", place.url, "out.xlsx")


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        ([datetime(2024, 5, 1, 8, 10), datetime(2024, 5, 2)], "timestamp", ["2024-05-01 08:10:00", "2024-05-02"]),
        ([time(8, 10)], "time", ["08:10:00"]),
        ([timedelta(hours=30, seconds=0.5)], "text", ["30:00:00.5"]),
        ([1234567890123.456, 1e-7, 1e20], "decimal", ["1234567890123.456", "0.0000001", "1" + "0" * 20]),
        (["10115", "80331"], "text", ["10115", "80331"]),
        ([1.234, "2.5"], "decimal", ["1.234", "2.5"]),
        ([20, "1.234,5"], "decimal", ["20", "1234.5"]),
        (["a_x000D_\nb"], "text", ["a\r\nb"]),
    ],
)
def test_cells_keep_their_meaning(disk, values, kind, read):
    types, rows = disk.write("t.xlsx", workbook(S=[["v", "n"], *([one, "x"] for one in values)])).table("t.xlsx")
    assert (types["v"], [row[0] for row in rows]) == (kind, read)


def test_a_stored_number_is_not_read_by_the_separators_of_typed_ones(disk):
    disk.write("t.xlsx", workbook(S=[["n"], [1.234], [2.345], ["1,50"]]))
    with pytest.raises(ConfigError, match="sheet 'S': row 4 has '1,50'"):
        disk.table("t.xlsx")
    assert disk.table("t.xlsx", decimal=",")[1] == [("1.234",), ("2.345",), ("1.50",)]


def test_a_sheet_must_be_chosen_among_several(disk):
    disk.write("t.xlsx", workbook(May=PLAIN, June=PLAIN[:2])).write("t.csv", "a\n1\n")
    with pytest.raises(ConfigError, match="several filled sheets: 'May', 'June'. Name one in 'file.sheet'"):
        disk.table("t.xlsx")
    with pytest.raises(ConfigError, match="no sheet 'Juni'. Did you mean 'June'"):
        disk.table("t.xlsx", sheet="Juni")
    with pytest.raises(ConfigError, match="'file.sheet' is only for xlsx"):
        disk.table("t.csv", sheet="June")
    assert disk.table("t.xlsx", sheet="june")[1] == [("1", "10.5")]


def test_a_formula_gives_its_stored_value_and_must_have_one(disk):
    bare = workbook(S=[*PLAIN, [3, "=B2*2"]])
    empty = b"<v />" if b"<v />" in zipfile.ZipFile(io.BytesIO(bare)).read(SHEET) else b"<v></v>"
    zero = edited(bare, SHEET, empty, b"<v>0</v>")
    for content in (bare, zero):
        with pytest.raises(ConfigError, match="formula in cell B4 has no stored value"):
            disk.write("t.xlsx", content).table("t.xlsx")
    assert disk.write("t.xlsx", edited(bare, SHEET, empty, b"<v>21</v>")).table("t.xlsx")[1][-1] == ("3", "21")
    calculated = edited(zero, "xl/workbook.xml", b'fullCalcOnLoad="1"', b"")
    assert disk.write("t.xlsx", calculated).table("t.xlsx")[1][-1] == ("3", "0")


def test_an_error_cell_is_named(disk):
    with pytest.raises(ConfigError, match="cell B4 holds #N/A.*file.nulls") as caught:
        disk.write("t.xlsx", workbook(S=[*PLAIN, [3, "#N/A"]])).table("t.xlsx")
    assert caught.value.kind is ErrorKind.DATA and "#N/A" not in caught.value.summary
    assert disk.table("t.xlsx", nulls="#N/A")[1][-1] == ("3", None)


def test_rows_past_the_stated_range_are_read_and_a_footer_is_found(disk, monkeypatch):
    monkeypatch.setattr(excel, "_ROWS_AT_ONCE", 2)
    disk.write("t.xlsx", edited(workbook(S=[*PLAIN, [], ["Summe", 30.75]]), SHEET, b"A1:B5", b"A1:A2"))
    with pytest.raises(ConfigError, match="row 5 has 'Summe'"):
        disk.table("t.xlsx")
    assert disk.table("t.xlsx", skip_last=1)[1] == [("1", "10.5"), ("2", "20.25")]


def test_a_workbook_that_cannot_be_read_says_why(disk, monkeypatch):
    entity = edited(workbook(S=PLAIN), SHEET, b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "b">]><worksheet')
    for content, message in [(b"\xd0\xcf\x11\xe0", "password"), (entity, "damaged"), (workbook(S=[]), "no header")]:
        with pytest.raises(ConfigError, match=message):
            disk.write("t.xlsx", content).table("t.xlsx")
    disk.write("t.xlsx", workbook(S=PLAIN))
    for limit, message in [("MAX_SHEET_CELLS", "over 5 cells"), ("MAX_WORKBOOK_BYTES", "over 5 bytes unpacked")]:
        monkeypatch.setattr(excel, limit, 5)
        with pytest.raises(ConfigError, match=message):
            disk.table("t.xlsx")


def test_how_a_cell_is_stored_tells_numbers_from_codes(disk, database):
    content = workbook(One=[["n", "version"], [5, "1.10"], [7, "1.1"]])
    disk.write("t.xlsx", edited(content, SHEET, b"<v>5</v>", b"<v>5.0</v>"))  # as Google Sheets stores a 5
    target = database("postgres")
    assert tieout.copy(disk.url, "t.xlsx", target.url, "t").published
    assert target.rows("select * from t order by n") == [(5, "1.10"), (7, "1.1")]
