import pytest

from cds.errors import UserError
from cds.pipeline.completions_file import read_completions
from cds.tasks.demo import Demo
from tests.helpers import create_example, create_template, read_lines, write_lines

TASK = Demo(create_template(), train_size=1, test_size=1)
CLEAN = '{"seed": 1, "id": "7", "completion": "é"}\n{"seed": 0, "id": "7", "completion": ""}\n'


def parse_completions(tmp_path, text):
    (tmp_path / "file.jsonl").write_bytes(text.encode())
    return read_completions(tmp_path / "file.jsonl", TASK, [create_example(7)])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace('"id"', '"ID"').replace('"7"', "7").replace("1,", '"1",'),
        "\n".join(CLEAN.splitlines()[::-1]),
    ],
)
def test_other_spellings_give_the_same_lines(tmp_path, text):
    assert parse_completions(tmp_path, text) == parse_completions(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN[:-9], "line 2 is not JSON"),
        (CLEAN.replace('""', "null"), "line 2 has no text"),
        (CLEAN.replace("1,", "0,"), "line 2 repeats"),
        (CLEAN.replace("7", "8"), "line 1: there is no question"),
        (CLEAN.replace("1,", "1.5,"), "Use an integer"),
    ],
)
def test_a_bad_line_is_named_and_not_scored(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        parse_completions(tmp_path, text)


def read_line(tmp_path, examples, **fields):
    path = write_lines(tmp_path / "file.jsonl", [{"id": "1", "completion": "", **fields}])
    return read_completions(path, TASK, examples)


def test_a_prompt_must_end_in_the_question_of_its_id(tmp_path):
    first, second = examples = [create_example(1), create_example(2)]
    own, other = TASK.prompt([second], first), TASK.prompt([first], second)
    for fields in (
        {"prompt": own.as_text()},
        {"prompt": f"<user>{own.as_text()}<assistant>"},
        {"prompt": "Another template: question\n1?"},
        {"messages": own.as_messages()},
        {"prompt": None},
    ):
        assert len(read_line(tmp_path, examples, **fields)) == 1
    for fields in (
        {"prompt": TASK.prompt([], second).as_text()},
        {"prompt": other.as_text()},
        {"messages": other.as_messages()},
    ):
        with pytest.raises(UserError, match="line 1: its prompt does not ask question 1"):
            read_line(tmp_path, examples, **fields)


def test_a_file_with_renumbered_ids_is_rejected(cds, tmp_path):
    [selected] = cds("action=select", "selector=uniform", "seeds=0")
    lines = [line | {"completion": ""} for line in read_lines(selected.directory / "prompts.jsonl")]
    path = write_lines(tmp_path / "answers.jsonl", lines)
    assert len(cds("action=score", f"completions={path}")) == 1
    lines[1]["id"], lines[2]["id"] = lines[2]["id"], lines[1]["id"]
    write_lines(path, lines)
    assert "line 2: its prompt does not ask" in cds.get_error("action=score", f"completions={path}")
