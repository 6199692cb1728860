import json

import pytest

from cds.errors import UserError
from cds.runs.directory import Run
from tests.helpers import read_lines, write_lines
from tests.report.records import create_questions, create_sample, write_run


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path, "seeds=0", create_questions(2), lambda *_: True)


def test_a_record_and_its_samples_are_read_as_they_were_written(run):
    samples = [
        create_sample(
            0, "a", {"pass": 1.0}, completion="lone \ud83d surrogate", difficulty=2, seconds=[1.5]
        )
    ]
    run.write_records("samples.jsonl", samples)
    assert Run.read(run.directory).record == run.record
    assert list(run.read_samples()) == samples and samples[0].details == {"seconds": [1.5]}


def test_a_sample_without_a_field_is_named(run):
    first, second = read_lines(run.directory / "samples.jsonl")
    del second["correct"]
    write_lines(run.directory / "samples.jsonl", [first, second])
    with pytest.raises(UserError, match="line 2 has no valid `correct`"):
        list(run.read_samples())


@pytest.mark.parametrize(
    ("content", "message"),
    [({"format": 99}, "Upgrade cds"), ({"format": 1}, "damaged"), ([], "damaged")],
)
def test_an_unreadable_record_names_its_cause(tmp_path, content, message):
    (tmp_path / "run.json").write_text(json.dumps(content))
    with pytest.raises(UserError, match=message):
        Run.read(tmp_path)
