import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds.errors import UserError
from cds.tasks.tables.cells import format_cell
from cds.tasks.tables.files import read_table
from cds.tasks.tables.rows import ColumnSpec
from tests.tasks.files import write_csv

COLUMN_SPEC = ColumnSpec(["question", "answer"], ["difficulty"])
ROWS = [["Größe, in cm?", "007"], ['Say "no";\nthen stop', "NA"], ["Version?", "1.10"]]
RECORDS = [{"Question": question, "answer": answer} for question, answer in ROWS]


def read_pairs(path, **options):
    return [
        [format_cell(cells["question"]), format_cell(cells["answer"])]
        for _, cells in read_table(path, COLUMN_SPEC, **options).rows
    ]


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_csv_with_title_blank_rows_and_bom(tmp_path, delimiter):
    rows = [
        ["My questions, 2nd try"],
        [],
        [" QUESTION", "Answer ", ""],
        ROWS[0],
        ["", ""],
        [],
        *ROWS[1:],
    ]
    assert (
        read_pairs(write_csv(tmp_path / "data.CSV", rows, "utf-8-sig", delimiter=delimiter)) == ROWS
    )


def test_every_format_gives_the_same_rows(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"data": RECORDS}).replace('"1.10"', "1.10"))
    (tmp_path / "a.jsonl").write_text(
        "\n\n".join(map(json.dumps, RECORDS)).replace('"1.10"', "1.10")
    )
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "a.parquet")
    cells = [["Title"], [], ["Question", "Answer"], [ROWS[0][0], 7], ROWS[1], [], [ROWS[2][0], 1.1]]
    workbook = write_workbook(tmp_path / "a.xlsx", data=cells)
    workbook["data"]["B4"].number_format, workbook["data"]["B7"].number_format = "000", "0.00"
    workbook.save(tmp_path / "a.xlsx")
    assert [read_pairs(path) for path in sorted(tmp_path.iterdir())] == [ROWS] * 4


@given(
    st.lists(st.lists(st.text(' ,;"\t\n|aé0', min_size=1), min_size=2, max_size=2)),
    st.sampled_from(",;\t|"),
)
def test_csv_round_trip(tmp_path_factory, rows, delimiter):
    path = write_csv(
        tmp_path_factory.getbasetemp() / "any.csv",
        [["question", "answer"], *rows],
        delimiter=delimiter,
    )
    assert read_pairs(path) == [
        [cell.strip() for cell in row] for row in rows if "".join(row).strip()
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b'question,answer\n"two\nlines",1\nIs 1,000 large?,yes\n', "line 4 has 3 cells"),
        (
            "a.csv",
            b"question,answer,difficulty\nq,1,\nIs 1,000 large?,yes,\n",
            "line 3 has 4 cells",
        ),
        ("a.csv", b'question,answer\nq,1\n"open,2\nr,3\n', "line 3 has an unmatched quote"),
        ("a.csv", b"text;label\nq;1\n", "column 'question'. Detected columns: text, label"),
        ("a.csv", b"question,answer,Answer\nq,1,2\n", "two columns named 'Answer'"),
        ("a.csv", "question,answer\nGröße,1\n".encode("cp1252"), "Save it as UTF-8"),
        ("a.csv", b"", "no header"),
        ("a.json", b'{"question": "q"}\n{"question": "r"}', "name it .jsonl"),
        ("a.json", b'[["q", "a"]]', "row 1 has no named fields"),
        ("a.jsonl", b'{"text": "q", "answer": 1}', "column 'question'"),
        ("a.xlsx", b"no zip", "save the file again"),
        ("a.parquet", b"no parquet", "save the file again"),
        ("a.xls", b"", "Save it as .csv"),
    ],
)
def test_invalid_file_error_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_pairs(tmp_path / name)


def test_workbook_with_two_tables_requires_a_sheet(tmp_path):
    write_workbook(
        tmp_path / "a.xlsx",
        old=[["question", "answer"], ["q", 1]],
        new=[["question", "answer"], ["q", 2]],
    )
    with pytest.raises(UserError, match=r"dataset\.sheet to one of: old, new"):
        read_pairs(tmp_path / "a.xlsx")
    assert read_pairs(tmp_path / "a.xlsx", sheet="New") == [["q", "2"]]


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_file_over_a_size_limit_is_rejected(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"cds.tasks.tables.limits.{limit}", 2)
    with pytest.raises(UserError, match="over the limit"):
        read_pairs(write_csv(tmp_path / "a.csv", [["question", "answer"], *ROWS]))
