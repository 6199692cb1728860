import io
import random
import zipfile

import pytest

from cds.errors import UserError
from cds.tasks.arc import Arc
from tests.helpers import create_template, get_closed_url, serve_http
from tests.tasks.files import write_arc


def build_task(tmp_path, path=None, url="unused"):
    return Arc(create_template(), url, tmp_path / "cache", path)


@pytest.fixture
def data_directory(tmp_path):
    return write_arc(tmp_path / "arc")


@pytest.fixture
def archive(data_directory):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as zip_file:
        for path in data_directory.rglob("*.*"):
            zip_file.write(path, path.relative_to(data_directory))
        zip_file.writestr("ARC-V1-Feb2018-2/ARC_Corpus.txt", random.Random(0).randbytes(20_000_000))
    return content.getvalue()


def test_numeric_labels_become_letters(tmp_path, data_directory):
    task = build_task(tmp_path, data_directory)
    numbered, lettered, _ = task.load("test")
    assert (numbered.id, numbered.answer, numbered.metadata["difficulty"]) == ("Test_0", "B", 3)
    assert task.prompt([numbered], lettered).demonstrations == (
        (
            "### Question: Which rock is in Test box 0?\n(A) rock 0\n(B) rock 1\n(C) rock 2\n(D) rock 3\n### Solution:",
            " The correct choice is: rock 1\n### Extracted Answer: B",
        ),
    )
    assert task.score(numbered, "Hm.\n### Extracted Answer: B").correct
    assert not task.score(numbered, "B, I think.\n### Extracted Answer: C").correct
    assert task.score(numbered, "B or C").prediction is None


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace("questionID", "Question ID").replace(
            "schoolGrade", "SCHOOLGRADE"
        ),
        lambda text: "ARC grades\n\n" + text.replace("\n", "\n\n") + ",,,,\n",
    ],
)
def test_csv_variants_load_the_same_examples(tmp_path, data_directory, transform):
    expected = build_task(tmp_path, data_directory).load("train")
    [csv_path] = data_directory.rglob("*Train.csv")
    csv_path.write_bytes(transform(csv_path.read_text()).encode())
    assert build_task(tmp_path, data_directory).load("train") == expected


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        ("csv", "Test_1,B,4", "Test_1,B,fourth", "line 3"),
        ("csv", "schoolGrade", "year", "no header"),
        ("csv", "Test_1,", "Test_9,", "no row for question Test_1"),
        ("jsonl", '"answerKey": "2"', '"answerKey": "7"', "line 1 is not an ARC question"),
        ("jsonl", '{"id": "Test_2"', '"id": "Test_2"', "line 3 is not JSON"),
    ],
)
def test_invalid_row_error_has_its_location(tmp_path, data_directory, suffix, old, new, message):
    [path] = data_directory.rglob(f"*Test.{suffix}")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        build_task(tmp_path, data_directory).load("test")


def test_short_row_is_rejected(tmp_path, data_directory):
    [csv_path] = data_directory.rglob("*Test.csv")
    csv_path.write_text("questionID,AnswerKey,schoolGrade,year\nTest_1,4,2013\n")
    with pytest.raises(UserError, match="line 2 has 3 cells"):
        build_task(tmp_path, data_directory).load("test")


def test_zip_is_fetched_by_range_requests_and_cached(tmp_path, data_directory, archive):
    response_sizes = []

    def handle_request(request):
        if "Range" not in request.headers:
            response_sizes.append(len(archive) if request.command == "GET" else 0)
            return 200, {"Accept-Ranges": "bytes"}, archive
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        response_sizes.append(last + 1 - first)
        return (
            206,
            {"Content-Range": f"bytes {first}-{last}/{len(archive)}"},
            archive[first : last + 1],
        )

    with serve_http(handle_request) as url:
        task = build_task(tmp_path, url=f"{url}/arc.zip")
        assert task.load("train") == build_task(tmp_path, data_directory).load("train")
    assert 0 < sum(response_sizes) < len(archive) / 20
    assert len(task.load("test")) == 3


def test_local_zip_is_extracted(tmp_path, data_directory, archive):
    (tmp_path / "arc.zip").write_bytes(archive)
    assert build_task(tmp_path, tmp_path / "arc.zip").load("dev") == build_task(
        tmp_path, data_directory
    ).load("dev")


def test_network_error_suggests_dataset_path(tmp_path):
    with pytest.raises(UserError, match=r"Check the network.*dataset\.path"):
        build_task(tmp_path, url=f"{get_closed_url()}/arc.zip").load("test")
