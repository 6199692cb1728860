import os

import pytest

from cds.runtime.checkpoints import locate_checkpoint
from cds.storage.hashing import compute_digest

MTIME = 1_700_000_000


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text("{}")
    return tmp_path / "model"


def get_revision(directory):
    return locate_checkpoint(str(directory), None, "model.name").revision


def write_with_mtime(path, content):
    path.write_bytes(content)
    os.utime(path, (MTIME, MTIME))


@pytest.mark.parametrize("size", [10, 1 << 26])
def test_weights_of_the_same_size_and_mtime_differ_by_content(directory, monkeypatch, size):
    monkeypatch.setattr("cds.defaults.CACHE_DIR", directory.parent / "cache")
    revisions = []
    for last_byte in (b"a", b"b", b"a"):
        write_with_mtime(directory / "model.safetensors", bytes(size) + last_byte)
        revisions.append(get_revision(directory))
    assert revisions[0] == revisions[2] != revisions[1]


def test_a_large_file_is_hashed_once(directory, monkeypatch):
    monkeypatch.setattr("cds.defaults.CACHE_DIR", directory.parent / "cache")
    write_with_mtime(directory / "model.safetensors", bytes(1 << 26))
    expected = get_revision(directory)
    monkeypatch.delattr("hashlib.file_digest")
    assert get_revision(directory) == expected


def test_a_directory_that_was_written_in_place_has_its_revision_of_format_1(directory):
    stat = (directory / "config.json").stat()
    assert get_revision(directory) == compute_digest([("config.json", 2, stat.st_mtime_ns)])


def test_a_sentence_encoder_includes_its_modules(directory):
    (directory / "modules.json").write_text("[]")
    (directory / "1_Pooling").mkdir()
    before = get_revision(directory)
    (directory / "1_Pooling/config.json").write_text("{}")
    assert get_revision(directory) != before
