"""Files as people save them, loaded through `dataset=custom`."""

import json

import datasets
import openpyxl
import pytest

from cds.errors import UserError
from tests.helpers import create_job, write_lines
from tests.tasks.files import write_csv

HEADER = ["question", "answer"]


def load_examples(path, *overrides):
    """Returns each distinct example by its question."""
    job = create_job("dataset=custom", f"dataset.train={path}", f"dataset.test={path}", *overrides)
    return {example.question: example for example in job.data.load_questions()}


def load_answers(path, *overrides):
    examples = load_examples(path, *overrides)
    return {question: example.answer for question, example in examples.items()}


def write_numbers(tmp_path, numbers, delimiter):
    rows = [[f"q{index}", number] for index, number in enumerate(numbers)]
    return write_csv(tmp_path / "a.csv", [HEADER, *rows], delimiter=delimiter)


@pytest.mark.parametrize(
    ("numbers", "delimiter", "separator", "expected"),
    [
        (["1,125", "0,5", "2.000", "7"], ";", "null", ["1.125", "0.5", "2000", "7"]),
        (["1.234,5", "-1 234,5", "12,5%"], ";", "null", ["1234.5", "-1234.5", "12.5%"]),
        (["1,125", "1,375"], ";", "comma", ["1.125", "1.375"]),
        (["1.000", "2.000"], ";", "comma", ["1000", "2000"]),
        (["1,5", "2"], ",", "comma", ["1.5", "2"]),
        (["1,125", "1,375"], ";", "point", ["1,125", "1,375"]),
        (["1,125", "0.5"], ";", "null", ["1,125", "0.5"]),
        (["1,200", "3.142"], ",", "null", ["1,200", "3.142"]),
        (["1,2", "0.5"], ",", "null", ["1,2", "0.5"]),
        (["\uff11\uff12\uff0e\uff15", "−3", "2²"], ",", "null", ["12.5", "-3", "2²"]),
        (["1,3", "1,2,4"], ",", "null", ["1,3", "1,2,4"]),
        (["192.168.100.200"], ",", "null", ["192.168.100.200"]),
        (["1,5", "red", "blue"], ";", "null", ["1,5", "red", "blue"]),
    ],
)
def test_decimal_commas_become_points(tmp_path, numbers, delimiter, separator, expected):
    path = write_numbers(tmp_path, numbers, delimiter)
    overrides = [] if separator == "null" else [f"dataset.decimal_separator={separator}"]
    answers = load_answers(path, *overrides)
    assert [answers[question] for question in sorted(answers)] == expected


@pytest.mark.parametrize(
    ("numbers", "delimiter"),
    [(["3", "1,125"], ";"), (["3", "2.000"], ";"), (["1.5", "2,5"], ";"), (["3", "2,5"], ",")],
)
def test_an_ambiguous_decimal_separator_is_rejected(tmp_path, numbers, delimiter):
    with pytest.raises(UserError, match=f"line 3: .*'{numbers[1]}' .*decimal_separator=comma"):
        load_examples(write_numbers(tmp_path, numbers, delimiter))


@pytest.mark.parametrize("text", ["(3)", "3-", "#DIV/0!"])
def test_a_spreadsheet_notation_among_numbers_is_rejected(tmp_path, text):
    path = write_numbers(tmp_path, ["1", text], ",")
    with pytest.raises(UserError, match="line 3: among numbers"):
        load_answers(path)
    assert load_answers(path, "dataset.answer_type=text")["q1"] == text


def test_decimal_commas_apply_to_difficulties_and_marked_answers(tmp_path):
    rows = [
        [*HEADER, "difficulty"],
        ["a", "So 1,5. #### 1,5", "1,125"],
        ["b", "So 2. #### 2", "0,5"],
    ]
    path = write_csv(tmp_path / "a.csv", rows, delimiter=";")
    example = load_examples(path, "dataset.answer_after='####'", "dataset.solution=answer")["a"]
    assert (example.solution, example.answer) == ("So 1,5.", "1.5")
    assert example.metadata["difficulty"] == 1.125


def write_sheet(path, rows, merged_ranges=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cell_range in merged_ranges:
        workbook.active.merge_cells(cell_range)
    workbook.save(path)
    return path


def test_a_typed_number_ignores_the_decimal_separator(tmp_path):
    path = write_sheet(tmp_path / "a.xlsx", [HEADER, ["typed", 1.125], ["text", "1.125"]])
    answers = load_answers(path, "dataset.decimal_separator=comma")
    assert answers == {"typed": "1.125", "text": "1125"}


def test_small_numbers_are_graded_as_numbers(tmp_path):
    workbook = write_sheet(tmp_path / "a.xlsx", [HEADER, ["q", 0.00001]])
    json_lines = write_lines(tmp_path / "a.jsonl", [{"question": "q", "answer": 0.00001}])
    for path in (workbook, json_lines):
        example = load_examples(path)["q"]
        assert (example.answer, example.metadata["answer_type"]) == ("0.00001", "math")


def test_a_merged_cell_applies_to_each_of_its_rows(tmp_path):
    rows = [
        ["passage", *HEADER, "difficulty"],
        ["P", "a", "x", "easy"],
        [None, "b", "x", None],
        [],
        ["Q", "c", "x", None],
        [None, "d", "x", None],
    ]
    path = write_sheet(tmp_path / "a.xlsx", rows, ["A2:A4", "A5:A6", "D2:D5"])
    examples = load_examples(path, "dataset.question=[passage,question]")
    difficulties = {text: example.metadata["difficulty"] for text, example in examples.items()}
    assert difficulties == {"P\na": 1, "P\nb": 1, "Q\nc": 1, "Q\nd": None}


def test_a_heading_merged_across_the_table_is_not_an_example(tmp_path):
    path = write_sheet(tmp_path / "a.xlsx", [HEADER, ["Part 1"], ["q", "a"]], ["A2:B2"])
    with pytest.raises(UserError, match="row 2 has no value in the column 'answer'"):
        load_examples(path)


@pytest.mark.parametrize(
    "questions",
    [
        ['"Hamlet" was written by whom?', "b", "c"],
        ['"The best film', "Dull", 'a masterpiece"', "Lovely"],
        ['"Never closed', "b"],
    ],
)
def test_literal_quotes_in_a_tsv_are_kept(tmp_path, questions):
    path = tmp_path / "a.tsv"
    path.write_text("question\tanswer\n" + "".join(f"{text}\tyes\n" for text in questions))
    assert load_answers(path) == dict.fromkeys(questions, "yes")


def test_a_tsv_from_a_spreadsheet_is_unquoted(tmp_path):
    rows = [['Say "no"', "no"], ["Define f", "def f():\n\treturn 1"]]
    path = write_csv(tmp_path / "a.tsv", [HEADER, *rows], delimiter="\t")
    assert load_answers(path) == dict(rows)


def test_questions_that_differ_in_case_or_spacing_keep_their_answers(tmp_path):
    rows = [
        ["Expand mW", "milliwatt"],
        ["Expand MW", "megawatt"],
        ["1 1/2", "1.5"],
        ["11/2", "5.5"],
    ]
    copies = [["What is 0 plus 0?", "0"], ["what is 0 plus 0 ?", "0"]]
    examples = load_examples(write_csv(tmp_path / "a.csv", [HEADER, *rows, *copies]))
    assert {text: example.answer for text, example in examples.items()} == dict([*rows, copies[0]])
    assert not any("accepted_answers" in example.metadata for example in examples.values())
    assert examples[copies[0][0]].id == "7b2572beb5caeffa"  # As in format 1.


def test_the_pool_keeps_similar_questions_with_different_answers(tmp_path):
    path = write_csv(tmp_path / "a.csv", [HEADER, ["1 1/2", "1.5"], ["11/2", "5.5"]])
    job = create_job("dataset=custom", f"dataset.train={path}", f"dataset.test={path}")
    assert sorted(example.answer for example in job.data.load_pool()) == ["1.5", "5.5"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_repeated_question_accepts_every_answer_in_any_row_order(tmp_path, step):
    rows = [["list", "ls -l"], ["list", "ls -l"], ["go", "cd"], ["list", "dir"]]
    examples = load_examples(write_csv(tmp_path / "a.csv", [HEADER, *rows[::step]]))
    assert examples["list"].answer == "dir"
    assert examples["list"].metadata["accepted_answers"] == ["dir", "ls -l"]
    assert "accepted_answers" not in examples["go"].metadata


def test_a_list_cell_holds_accepted_answers(tmp_path):
    cells = {"several": ["NYC", "New York", 7], "one": ["Rome"], "object": {"size": 1.5}}
    records = [{"question": question, "answer": answer} for question, answer in cells.items()]
    examples = load_examples(write_lines(tmp_path / "a.jsonl", records))
    assert examples["several"].metadata["accepted_answers"] == ["NYC", "7", "New York"]
    assert (examples["several"].answer, examples["one"].answer) == ("NYC", "Rome")
    assert json.loads(examples["object"].answer) == {"size": 1.5}


def test_several_right_choices_become_letters(tmp_path):
    records = [
        {"question": "even", "options": ["x2", "x3", "x4"], "answer": ["x4", "x2"]},
        {"question": "odd", "options": ["x2", "x3"], "answer": "x3"},
    ]
    examples = load_examples(write_lines(tmp_path / "a.jsonl", records), "dataset.choices=options")
    even, odd = (examples[question] for question in sorted(examples))
    assert (even.answer, even.metadata["accepted_answers"], odd.answer) == ("C", ["C", "A"], "B")


def test_a_list_of_flags_is_not_read_as_choice_indices(tmp_path):
    records = [{"question": "q", "options": ["x", "y", "z"], "answer": [0, 0, 1]}]
    with pytest.raises(UserError, match="line 1 has an answer for each of its 3 choices"):
        load_examples(write_lines(tmp_path / "a.jsonl", records), "dataset.choices=options")


def test_line_breaks_in_an_answer_are_kept(tmp_path):
    answer = "SELECT name\n  FROM users"
    path = write_lines(tmp_path / "a.jsonl", [{"question": "q", "answer": answer}])
    assert load_answers(path) == {"q": answer}


def test_a_last_question_called_total_is_read(tmp_path):
    rows = [["Chien", "dog"], ["Total", "total"]]
    assert load_answers(write_csv(tmp_path / "a.csv", [HEADER, *rows])) == dict(rows)


def test_class_labels_of_a_parquet_file_become_names(tmp_path):
    label = datasets.ClassLabel(names=["bad", "good"])
    features = datasets.Features(
        question=datasets.Value("string"), answer=label, tags=datasets.List(label)
    )
    records = [{"question": f"q{n}", "answer": n, "tags": [n, 1 - n]} for n in range(2)]
    path = tmp_path / "a.parquet"
    datasets.Dataset.from_list(records, features).to_parquet(path)
    assert load_answers(path) == {"q0": "bad", "q1": "good"}
    assert load_examples(path, "dataset.answer=tags")["q1"].metadata["accepted_answers"] == [
        "good",
        "bad",
    ]


def test_an_unpaired_surrogate_is_rejected_with_its_line(tmp_path):
    records = [{"question": "q", "answer": "a"}, {"question": "cut \ud83d", "answer": "a"}]
    with pytest.raises(UserError, match=r"line 2 has the unpaired surrogate '\\ud83d'"):
        load_examples(write_lines(tmp_path / "a.jsonl", records))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "question,answer\nCafé?,oui\n"),
        ("a.txt", "question\tanswer\nCafé?\toui\n"),
        ("a.jsonl", '{"question": "Café?", "answer": "oui"}'),
        ("a.json", '[{"question": "Café?", "answer": "oui"}]'),
    ],
)
def test_another_encoding_is_read_with_the_option_in_its_error(tmp_path, name, content, encoding):
    (tmp_path / name).write_text(content, encoding)
    with pytest.raises(UserError, match=f"dataset.encoding={encoding}"):
        load_answers(tmp_path / name)
    assert load_answers(tmp_path / name, f"dataset.encoding={encoding}") == {"Café?": "oui"}


def test_an_unknown_encoding_is_rejected(tmp_path):
    with pytest.raises(UserError, match=r"dataset\.encoding=ansi2 is not a text encoding"):
        load_answers(write_csv(tmp_path / "a.csv", [HEADER]), "dataset.encoding=ansi2")


def test_difficulty_labels_that_differ_by_a_symbol_have_separate_ranks(tmp_path):
    rows = [[*HEADER, "difficulty"], ["a", "x", "A-"], ["b", "x", "a"], ["c", "x", "A+"]]
    path = write_csv(tmp_path / "a.csv", rows)
    examples = load_examples(path, "dataset.difficulty_order=[A-,A,A+]")
    assert [examples[question].metadata["difficulty"] for question in "abc"] == [1, 2, 3]
