"""Excel, Parquet, XML, finding files and writing CSV."""

import csv
import gzip
import subprocess
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from numeracy.errors import UserError
from numeracy.readers import Column, Row, find_files, is_data_file, opening, read_rows, read_xml, write_csv
from numeracy.readers.excel_formats import shown

TEXT = {"text": Column(("text",))}


def texts(path):
    return [row.cells["text"] for row in read_rows(path, TEXT)]


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))


def test_excel_finds_the_sheet_and_the_header(tmp_path):
    rows = [
        ["Report"],
        [],
        ["n", "Text"],
        [1, "007"],
        [],
        ["#N/A", 2.0],
        [3, datetime(2024, 1, 2)],
        [4, True],
    ]
    path = workbook(tmp_path / "a.xlsx", [["Notes"]], rows)
    assert next(read_rows(path, TEXT)) == Row("row 4", {"text": "007"})
    zipped = tmp_path / "a.xlsx.gz"
    zipped.write_bytes(gzip.compress(path.read_bytes()))
    assert texts(zipped) == ["007", "2", "2024-01-02", "true"]


def test_excel_ignores_a_wrong_recorded_size(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["text"], ["a"], ["b_x000D_\nc"]])
    rewrite(path, b'"A1:A3"', b'"A1:A2"')
    assert texts(path) == ["a", "b\nc"]


def test_a_formula_needs_its_saved_result(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["text"], ["a"], ["=1+1"], ["b"]])
    with pytest.raises(UserError, match="row 3: the text cell is a formula"):
        texts(path)
    rewrite(path, b"</f>", b"</f><v>2</v>")
    assert texts(path) == ["a", "2", "b"]


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ([[["text"], ["a"]], [["text"], ["b"]]], "several sheets"),
        ([[["text"], ["#DIV/0!"]]], "row 2: the text cell shows the error"),
        ([[["a", "b"], [1, 2]]], "columns 'a', 'b'"),
        ([], "is empty"),
    ],
)
def test_an_unclear_workbook_is_refused(tmp_path, sheets, cause):
    with pytest.raises(UserError, match=cause):
        texts(workbook(tmp_path / "a.xlsx", *sheets))


def test_a_workbook_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "ALWAYS_UNPACKED", 1000)
    path = workbook(tmp_path / "a.xlsx", [["text"], ["a"]])
    rewrite(path, b"<sheetData>", b"<sheetData>" + b" " * 3_000_000)
    with pytest.raises(UserError, match="times its size"):
        texts(path)


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (3.1, "0.00", "3.10"),
        (2.665, "0.00", "2.67"),
        (7, "000", "007"),
        (1234567.5, "#,##0", "1,234,568"),
        (0.055, "0.0%", "5.5%"),
        (5, '0"%"', "5%"),
        (-1000, '"$"#,##0.00', "-$1,000.00"),
        (-5, r"#,##0_);[Red]\(#,##0\)", "(5)"),
        (2.5, r"0.0#\ [$€-407]", "2.5 €"),
        (147702, "0.00E+00", "1.48E+05"),
        (0.25, "# ?/?", "0.25"),
        (datetime(2024, 1, 2, 3, 4), "m/d/yy h:mm", "2024-01-02T03:04:00"),
    ],
)
def test_a_number_is_what_the_sheet_shows(value, number_format, text):
    assert shown(value, number_format) == text


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array(["007", None]), ["007", ""]),
        (pa.array(["a", "a"]).dictionary_encode(), ["a", "a"]),
        (pa.array([2**60, None]), [str(2**60), ""]),
        (pa.array([0.1, float("nan"), 1e-7, 2.0], pa.float32()), ["0.1", "", "0.0000001", "2"]),
        (pa.array([Decimal("3.10")]), ["3.10"]),
        (pa.array([True]), ["true"]),
        (pa.array([date(2024, 1, 2)]), ["2024-01-02"]),
        (pa.array([datetime(2024, 1, 2), datetime(2024, 1, 2, 3)]), ["2024-01-02", "2024-01-02T03:00:00"]),
        (pa.array(range(2500)), [str(number) for number in range(2500)]),
    ],
)
def test_parquet_cells_become_text(tmp_path, column, expected):
    pq.write_table(pa.table({"spans": [[1]] * len(column), "Text": column}), tmp_path / "a.parquet")
    assert texts(tmp_path / "a.parquet") == expected


def test_a_wanted_parquet_column_may_not_be_nested(tmp_path):
    pq.write_table(pa.table({"text": [["a"]]}), tmp_path / "a.parquet")
    with pytest.raises(UserError, match="holds lists"):
        texts(tmp_path / "a.parquet")


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx"])
def test_another_format_under_a_binary_suffix_is_refused(tmp_path, name):
    (tmp_path / name).write_text("text\nsome words\n")
    with pytest.raises(UserError, match="another format"):
        texts(tmp_path / name)


def test_xml_keeps_its_markup(tmp_path):
    (tmp_path / "a.xml").write_text("<a><b>3 &lt; <i>4</i></b></a>")
    assert "".join(read_xml(tmp_path / "a.xml").itertext()) == "3 < 4"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY x "y"><!ENTITY z "&x;&x;">]><a>&z;</a>', "entities"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]><a>&x;</a>', "entities"),
        ("<a>" * 101 + "</a>" * 101, "nesting"),
        ("<a>\n<b></a>", "not valid XML.*line 2"),
        ("<?xml version='1.0' encoding='none'?><a/>", "not valid XML"),
        ("<html><body>404</body></html>", "HTML page"),
    ],
)
def test_unsafe_or_broken_xml_is_refused(tmp_path, content, cause):
    (tmp_path / "a.xml").write_text(content)
    with pytest.raises(UserError, match=cause):
        read_xml(tmp_path / "a.xml")


def test_files_are_found_once_by_their_whole_name(tmp_path):
    root = tmp_path / "root"
    found = [root / "b/DEV.json.gz", root / "dev.json"]
    others = ["b/dev.jsonl", "my_dev.json", ".git/dev.json", "__MACOSX/dev.json", "../away/dev.json"]
    for path in [*found, *(root / name for name in others)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for name, target in {
        "a": root / "b",
        "b/loop": root,
        "up": tmp_path,
        "linked": tmp_path / "away",
    }.items():
        (root / name).symlink_to(target)
    assert find_files(root, r"dev\.json|x") == [*found, root / "linked/dev.json"]
    assert find_files(found[1], r"dev\.json") == [found[1]]
    assert find_files(found[1], "dev") == []
    with pytest.raises(UserError, match="does not exist"):
        find_files(root / "none", ".*")


def test_data_files_are_known_by_name(tmp_path):
    names = ["a.CSV", "a.jsonl.gz", "a.xlsx", ".a.csv", "~$a.xlsx", "LICENSE", "a.md", "a.tar.gz"]
    assert [name for name in names if is_data_file(tmp_path / name)] == names[:3]


def test_written_text_cannot_become_a_formula(tmp_path):
    cells = ["=1+1", " @x", "-2+3", "\tx", "a\r=b", -2.5, "-1,000", None, "é"]
    write_csv(tmp_path / "a.csv", ["+a"], [cells])
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'+a"],
            ["'=1+1", "' @x", "'-2+3", "'\tx", "a\r=b", "-2.5", "-1,000", "", "é"],
        ]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_csv(tmp_path / "a.csv", ["text"], [["old"]])
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "a.csv", ["text"], ([1 / number] for number in (1, 0)))
    assert texts(tmp_path / "a.csv") == ["old"]


def test_importing_the_readers_is_light():
    code = "import sys, numeracy.readers; assert not {'torch', 'pyarrow', 'openpyxl'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
