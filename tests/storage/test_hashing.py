import pytest

from cds.storage.hashing import compute_source_hash


def test_a_source_hash_over_no_files_raises_an_error():
    assert compute_source_hash("storage") != compute_source_hash("runtime")
    with pytest.raises(FileNotFoundError, match="no Python files"):
        compute_source_hash("moved_package")
