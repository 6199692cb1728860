"""A report overwrites or deletes only files that it wrote and that nobody has edited since."""

import os

import pytest

from cds.report.files import write_files
from tests.report.records import write_runs


def write_texts(directory, texts):
    return write_files(directory, {name: [text.encode()] for name, text in texts.items()})[1]


def read_texts(directory):
    paths = (path for path in directory.rglob("[!.]*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def test_the_command_keeps_an_edited_table_and_a_foreign_page(cds, capsys):
    write_runs(cds.output_dir, {"selector=cds": 1}, 5)
    directory = cds.output_dir / "report"
    directory.mkdir()
    (directory / "index.html").write_text("mine")
    cds("action=report")
    (directory / "scores.tex").write_text("edited")
    cds("action=report")
    texts = read_texts(directory)
    assert (texts["index.html"], texts["scores.tex"]) == ("mine", "edited")
    assert "20.00" in texts["scores.new.tex"]
    assert capsys.readouterr().out.endswith("index.new.html\n")


def test_unedited_files_are_replaced_or_deleted_and_edited_ones_stay(tmp_path):
    write_texts(tmp_path, dict.fromkeys(["a.md", "b.md", "c.md", "d.md"], "old"))
    for name in ("c.md", "d.md", "notes.md"):
        (tmp_path / name).write_text("own")
    notes = write_texts(tmp_path, {"a.md": "new", "c.md": "new"})
    assert notes == [
        "Kept your c.md, and wrote the current one as c.new.md.",
        "Kept your d.md, which is not part of this report.",
    ]
    (tmp_path / "c.new.md").write_text("own")
    write_texts(tmp_path, {"a.md": "newer", "c.md": "newer"})
    preserved = dict.fromkeys(["c.md", "c.new.md", "d.md", "notes.md"], "own")
    assert read_texts(tmp_path) == preserved | {"a.md": "newer", "c.new.new.md": "newer"}


def test_a_name_is_reused_once_the_edited_file_is_gone(tmp_path):
    (tmp_path / "a.md").write_text("own")
    write_texts(tmp_path, {"a.md": "old"})
    (tmp_path / "a.md").unlink()
    assert write_texts(tmp_path, {"a.md": "new"}) == []
    assert read_texts(tmp_path) == {"a.md": "new"}


def test_a_damaged_manifest_loses_nothing(tmp_path):
    write_texts(tmp_path, {"a.md": "old"})
    (tmp_path / ".manifest.json").write_text('{"a.md')
    write_texts(tmp_path, {"a.md": "new"})
    assert read_texts(tmp_path) == {"a.md": "old", "a.new.md": "new"}


def test_an_interrupted_report_is_replaced_by_the_next(tmp_path):
    def interrupt_page():
        yield b"partial"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, {"a.md": [b"old"], "index.html": interrupt_page()})
    write_texts(tmp_path, {"a.md": "new", "index.html": "new"})
    assert read_texts(tmp_path) == {"a.md": "new", "index.html": "new"}


def test_a_report_of_version_0_1_0_is_moved_and_its_edited_files_stay(tmp_path):
    texts = {"a.md": "old", "index.html": "old", ".written": "a.md\nb.md", "b.md": "edited"}
    for seconds, (name, text) in enumerate(texts.items()):
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (seconds, seconds))
    write_texts(tmp_path, dict.fromkeys(["a.md", "b.md", "index.html"], "new"))
    assert read_texts(tmp_path) == {
        **dict.fromkeys(["a.md", "b.new.md", "index.html"], "new"),
        **dict.fromkeys(["previous.1/a.md", "previous.1/index.html"], "old"),
        "b.md": "edited",
    }
    assert not (tmp_path / ".written").exists()
