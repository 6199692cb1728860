"""Answer types, metrics and diagnoses, through `action=score`."""

import pytest

from cds.pipeline.identity import get_grader_id
from cds.runs.diagnosis import diagnose_run
from cds.runs.metrics import compute_macro_f1
from cds.tasks.multiple_choice import format_question
from cds.types import Example, Stop
from tests.grading.replies import grade_reply
from tests.helpers import create_job, read_samples, write_lines

SQL = "SELECT a\nFROM t"


def write_dataset(tmp_path, answers):
    rows = [{"id": n, "question": f"q{n}", "answer": answer} for n, answer in enumerate(answers)]
    path = write_lines(tmp_path / "data.jsonl", rows)
    return ["dataset=custom", f"dataset.train={path}", f"dataset.test={path}"]


@pytest.fixture
def score(cds, tmp_path):
    def score_replies(answers, replies, *overrides, finish_reason="stop"):
        lines = [
            {"id": n, "completion": text, "finish_reason": finish_reason}
            for n, text in enumerate(replies)
        ]
        completions = f"completions={write_lines(tmp_path / 'replies.jsonl', lines)}"
        [run] = cds(*write_dataset(tmp_path, answers), "action=score", completions, *overrides)
        return run

    return score_replies


def test_a_multiline_answer_is_shown_generated_and_compared_whole(score, tmp_path):
    task = create_job(*write_dataset(tmp_path, [SQL, "SELECT 1"])).task
    example = task.load("test")[0]
    assert f"### Answer: {SQL}\n\n" in task.prompt([example], example).as_text()
    assert task.stop == Stop(("\n### Question",))
    run = score([SQL, f"{SQL}\nWHERE b"], [f" {SQL}\n\n### Question: next", SQL])
    assert [sample["correct"] for sample in read_samples(run)] == [True, False]


@pytest.mark.parametrize(
    ("answer_type", "gold", "reply", "expected"),
    [
        ("text", "the red fox", "A red, red fox.", 4 / 7),
        ("set", ["a", "b", "c"], "b, a", 4 / 5),
        ("auto", {"x": 1, "y": {"z": [1, 2]}}, '{"y": {"z": [2]}, "x": true}', 2 / 5),
    ],
)
def test_f1_is_the_primary_metric(score, answer_type, gold, reply, expected):
    metrics = score(
        [gold], [reply], f"dataset.answer_type={answer_type}", "dataset.metric=f1"
    ).metrics
    assert metrics.primary_metric == "f1" and metrics.macro_f1 is None
    assert metrics.scores["f1"].mean == pytest.approx(100 * expected)
    assert metrics.scores["accuracy"].mean == 0


def test_chrf_equals_sacrebleus_against_the_best_reference():
    from sacrebleu import sentence_chrf

    answers = ["du -sh .", "ls -l *.txt"]
    result = grade_reply("text", answers[0], "`ls *.txt`", metric="chrf", accepted_answers=answers)
    assert 100 * result.metrics["chrf"] == pytest.approx(
        sentence_chrf("ls *.txt", answers[1:]).score
    )


def test_a_users_metric_is_validated_and_identifies_the_run(cds, score, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "def ratio(prediction, example):\n    return len(prediction) / len(example.answer)\n"
    (tmp_path / "my_metrics.py").write_text(source)
    arguments = (["abcd", "efgh"], ["ab", "<think>"], "dataset.metric=my_metrics.ratio")
    run = score(*arguments)
    assert run.metrics.scores[run.metrics.primary_metric].mean == 25
    (tmp_path / "my_metrics.py").write_text(f"{source}# edited\n")
    assert score(*arguments).record.id != run.record.id
    job = create_job("dataset=arc_challenge", "scoring=likelihood", arguments[2])
    assert get_grader_id(job.settings, job.task).startswith("likelihood=1 metric=")
    with pytest.raises(SystemExit, match=r"returned 2\.0 for question 0"):
        score(["ab"], ["abcd"], "dataset.metric=my_metrics.ratio")
    assert "Cannot import" in cds.get_error("dataset.metric=my_metrics.missing")
    assert "Use accuracy, f1, chrf" in cds.get_error("dataset.metric=bleu")


def test_label_tasks_report_macro_f1_and_diagnose_unparsed_replies(score):
    run = score(["a1", "A1", "a1", "b2"], ["a1", "a1", "Hello!", "a1"], "dataset.answer_type=label")
    assert run.metrics.macro_f1.mean == pytest.approx(100 * (2 / 3 + 0) / 2)
    assert compute_macro_f1([("a", "a"), ("a", "b")]) == pytest.approx(1 / 3)
    [diagnosis] = diagnose_run(run)
    assert (diagnosis.kind, diagnosis.reply) == ("unparsed", "Hello!")
    assert "{labels}" in diagnosis.advice


def test_a_cut_off_reply_has_no_conclusion(score):
    replies = ["First add.\n2 + 2 = 4", "The answer is 4. And so on, and so"]
    run = score([4, 4], replies, finish_reason="length")
    assert [sample["prediction"] for sample in read_samples(run)] == [None, "4"]
    assert [diagnosis.kind for diagnosis in diagnose_run(run)] == ["cut_off"]


def test_the_system_message_can_list_the_labels(cds, tmp_path):
    overrides = [
        *write_dataset(tmp_path, ["yes", "no"] * 3),
        "dataset.template.system='Say {labels}.'",
    ]
    task = create_job(*overrides).task
    messages = task.prompt([], task.load("test")[0]).as_messages()
    assert messages[0] == {"role": "system", "content": "Say no, yes."}
    assert "has {labels}" in cds.get_error(*overrides, "dataset.answer_type=text", "k=0")


def test_copies_with_reordered_choices_or_curly_quotes_are_one_question():
    def normalize(stem, choices):
        example = Example("", format_question(stem, choices), "", "A", {"choices": choices})
        return example.normalised_question

    original = normalize("What's hot?", ["ice", "fire"])
    assert normalize("What\N{RIGHT SINGLE QUOTATION MARK}s hot?", ["fire", "ice"]) == original
    assert normalize("What's hot?", ["ice", "lava"]) != original
