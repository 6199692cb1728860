"""Every loader's result follows the content of its files, and not their names or times."""

import gzip
import os
import zipfile

import pytest

from cds.errors import UserError
from tests.helpers import create_job, write_lines
from tests.tasks.files import build_math_row, write_arc, write_math

CARD = "---\nconfigs:\n- config_name: default\n  data_files:\n  - {{split: test, path: {}}}\n---\n"


def load_questions(*overrides):
    return create_job(*overrides).data.load_questions()


def test_directories_of_the_same_name_give_their_own_rows(tmp_path):
    for name in ("a", "b"):
        directory = tmp_path / name / "mydata"
        write_lines(directory / "rows.jsonl", [{"question": name, "answer": "x"}])
        (directory / "README.md").write_text(CARD.format("rows.jsonl"))
        [example] = load_questions("dataset=custom", f"dataset.train={directory}")
        assert example.question == name


def test_a_csv_in_a_directory_keeps_its_values_as_typed(tmp_path):
    (tmp_path / "rows.csv").write_text("question,answer\nNA,007\n")
    (tmp_path / "README.md").write_text(CARD.format("rows.csv"))
    [example] = load_questions("dataset=custom", f"dataset.train={tmp_path}")
    assert (example.question, example.answer) == ("NA", "007")


def test_a_preset_reads_its_authors_files_from_dataset_path(tmp_path):
    for split in ("train", "test"):
        write_lines(tmp_path / f"{split}.jsonl", [{"question": split, "answer": "So.\n#### 1"}])
    (tmp_path / "train.jsonl.gz").write_bytes(
        gzip.compress((tmp_path / "train.jsonl").read_bytes())
    )
    (tmp_path / "train.jsonl").unlink()
    data = create_job("dataset=gsm8k", f"dataset.path={tmp_path}").data
    assert [e.question for e in data.load_pool() + data.load_questions()] == ["train", "test"]
    with pytest.raises(UserError, match=r"no directory absent\. Set dataset\.path"):
        load_questions("dataset=gsm8k", "dataset.path=absent")
    with pytest.raises(UserError, match="Omit one of them"):
        load_questions("dataset=custom", "dataset.train=a.csv", f"dataset.path={tmp_path}")


def test_an_edited_copy_of_math_gives_the_new_problems(tmp_path):
    original = write_math(tmp_path / "a/math")
    edited = write_math(tmp_path / "b/math", [build_math_row("algebra", 77)])
    pools = [
        create_job("dataset=math", f"dataset.path={path}").data.load_pool()
        for path in (original, edited)
    ]
    assert list(map(len, pools)) == [35, 36]


def test_a_replaced_arc_zip_with_the_same_mtime_is_extracted_again(tmp_path):
    files, path = write_arc(tmp_path / "arc"), tmp_path / "arc.zip"
    for word in ("rock", "sock"):
        with zipfile.ZipFile(path, "w") as archive:
            for member in files.rglob("ARC-Challenge-*"):
                archive.writestr(member.name, member.read_text().replace("rock", word))
        os.utime(path, (1, 1))
        overrides = ["dataset=arc_challenge", f"dataset.path={path}", f"cache_dir={tmp_path}"]
        assert load_questions(*overrides)[0].question.startswith(f"Which {word}")
