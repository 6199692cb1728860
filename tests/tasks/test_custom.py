import datasets
import pytest
import torch
from transformers import AutoModelForCausalLM

from cds.errors import UserError
from cds.tasks.custom.answer_keys import AnswerKey, resolve_answer_indices
from cds.tasks.custom.answer_types import infer_answer_type
from cds.tasks.custom.difficulty import parse_difficulties
from tests import tiny
from tests.helpers import create_job, read_lines, read_samples
from tests.tasks.files import write_arc, write_csv

SUM_ROWS = [[f"What is {n} plus {'one plus ' * (n % 7)}0?", n + n % 7] for n in range(40)]


def build_task(path, *overrides):
    return create_job("dataset=custom", f"dataset.train={path}", *overrides).task


def rank_labels(labels, order=None):
    locations = {label: f"line {number}" for number, label in enumerate(labels, 2)}
    return list(parse_difficulties(locations, order).values())


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Level 10", "level 9", "Level ?", ""], [10, 9, None, None]),
        (["10", "2,5", "-1.5", "NA"], [10, 2.5, -1.5, None]),
        (["Hard", "easy", "MEDIUM", "very_hard", "hard"], [3, 1, 2, 4, 3]),
        (["advanced", "beginner", "intermediate"], [3, 1, 2]),
        (["10th grade", "2nd grade"], [10, 2]),
    ],
)
def test_difficulty_labels_are_ranked(labels, expected):
    assert rank_labels(labels) == expected


@pytest.mark.parametrize(
    "labels", [["easy", "gold"], ["Grade 5", "Year 5"], ["3", "hard"], ["5", "1,200"]]
)
def test_unrecognized_difficulty_labels_require_an_order(labels):
    with pytest.raises(UserError, match=r"line 3.*difficulty_order"):
        rank_labels(labels)
    assert rank_labels(labels, labels[::-1]) == [2, 1]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["1,000", "-2.5", "$3"], "math"),
        (["007", "12"], "text"),
        ([*"123456789", "none"], "math"),
        (["Yes", "no", "yes"] * 2, "label"),
        (["a"], "text"),
    ],
)
def test_answer_type_is_inferred(answers, expected):
    assert infer_answer_type(answers) == expected


def test_one_key_format_must_parse_every_answer():
    def resolve_keys(answers, choices=("x", "y", "z"), key_format=None):
        keys = [AnswerKey(f"line {index}", value, choices) for index, value in enumerate(answers)]
        return resolve_answer_indices(keys, ["o1", "o2", "o3"], key_format)

    for answers in (["Z", "x"], ["(c)", "A"], ["o3", "O1"], ["2", "0"], ["3", "1"]):
        assert resolve_keys(answers) == [2, 0]
    with pytest.raises(UserError, match="answer_is to one of: from_0, from_1"):
        resolve_keys(["1", "2"])
    with pytest.raises(UserError, match="answer_is to one of: text, from_1"):
        resolve_keys(["1", "3"], ("3", "2", "1"))
    assert resolve_keys(["1", "2"], key_format="from_1") == [0, 1]
    with pytest.raises(UserError, match="line 2: the answer 'E'"):
        resolve_keys(["A", "B", "E"])


def test_partition_ignores_row_order_and_keeps_duplicates_together(tmp_path):
    rows = [*SUM_ROWS, *([question.upper(), answer] for question, answer in SUM_ROWS)]
    first, second = (
        build_task(write_csv(tmp_path / f"{n}.csv", [["question", "answer"], *rows[::n]]))
        for n in (1, -1)
    )
    test_ids, train_ids = ({e.id for e in first.load(split)} for split in ("test", "train"))
    assert (len(test_ids), len(train_ids), test_ids & train_ids) == (12, 28, set())
    assert test_ids == {e.id for e in second.load("test")}


def test_invalid_row_error_has_its_location(tmp_path):
    path = tmp_path / "a.csv"
    with pytest.raises(UserError, match="line 3 has no value in the column 'answer'"):
        build_task(write_csv(path, [["question", "answer"], ["q", 1], ["r", ""]])).load("test")
    with pytest.raises(UserError, match=r"line 3 has the id of .*line 2"):
        build_task(write_csv(path, [["question", "answer", "id"], ["q", 1, 5], ["r", 2, 5]])).load(
            "test"
        )


@pytest.mark.parametrize(
    ("gold", "correct", "incorrect"),
    [("007", " 007.\n8", " 7"), ("1,200", "\n$1200", " 1.2"), ("São Paulo", " são paulo", "")],
)
def test_completion_is_graded_by_answer_type(tmp_path, gold, correct, incorrect):
    task = build_task(write_csv(tmp_path / "a.csv", [["question", "answer"], ["q", gold]]))
    [example] = task.load("test")
    assert [task.score(example, text).correct for text in (correct, incorrect)] == [True, False]


def test_total_row_is_rejected(tmp_path):
    rows = [["question", "answer"], ["One?", 1], ["Two?", 2], ["Grand Total", 3]]
    with pytest.raises(UserError, match="line 4 looks like a row of totals"):
        build_task(write_csv(tmp_path / "a.csv", rows)).load("train")
    assert len(build_task(write_csv(tmp_path / "b.csv", [*rows, ["Four?", 4]])).load("train")) == 3


def test_template_can_be_overridden(tmp_path):
    path = write_csv(tmp_path / "a.csv", [["passage", "ask", "answer"], ["P", "Q", "A"]])
    overrides = [
        "dataset.template.instruction='Answer, briefly.'",
        "dataset.template.question='{question} ->'",
    ]
    task = build_task(path, "dataset.question=[passage,ask]", *overrides)
    [example] = task.load("test")
    prompt = task.prompt([example], example)
    assert prompt.as_text() == "Answer, briefly.\n\nP\nQ -> A\n\nP\nQ ->"
    assert [turn["content"] for turn in prompt.as_messages()] == [
        "Answer, briefly.\n\nP\nQ ->",
        "A",
        "P\nQ ->",
    ]


def test_gsm8k_loads_from_a_local_repository(tmp_path):
    for split in ("train", "test"):
        rows = [{"question": f"{split}?", "answer": "It is 2*600=<<2*600=1200>>1200.\n#### 1,200"}]
        datasets.Dataset.from_list(rows).to_parquet(tmp_path / f"main/{split}-0.parquet")
    files = "".join(
        f"  - {{split: {split}, path: main/{split}-*}}\n" for split in ("train", "test")
    )
    (tmp_path / "README.md").write_text(
        f"---\nconfigs:\n- config_name: main\n  data_files:\n{files}---\n"
    )
    task = create_job("dataset=gsm8k", f"dataset.train={tmp_path}").task
    [demonstration], [question] = task.load("train"), task.load("test")
    assert task.prompt([demonstration], question).as_text() == (
        "### Question: train?\n### Solution: It is 2*600=<<2*600=1200>>1200.\n### Extracted Answer: 1,200\n\n"
        "### Question: test?\n### Solution:"
    )
    assert task.score(question, " So.\n### Extracted Answer: 1200").correct


def test_class_label_integers_become_names(tmp_path):
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["bad", "good"])
    )
    rows = [{"text": f"review {n}", "label": n % 2} for n in range(20)]
    datasets.Dataset.from_list(rows, features).to_parquet(tmp_path / "train.parquet")
    examples = build_task(tmp_path, "dataset.question=text", "dataset.answer=label").load("test")
    assert len(examples) == 6
    assert all(e.answer == ["bad", "good"][int(e.question.split()[1]) % 2] for e in examples)


def test_table_without_difficulties_gives_a_paired_comparison(cds, tmp_path, capsys):
    path = write_csv(tmp_path / "a.csv", [["Question", "Answer"], *SUM_ROWS], delimiter=";")
    runs = cds("-m", "dataset=custom", f"dataset.train={path}", "selector=uniform,cds")
    output = capsys.readouterr()
    assert "CDS vs Uniform" in output.out and output.err.count("measurer=complexity is used") == 1
    assert runs[0].record.measurer.name == "complexity" and len(runs[0].record.partitions) == 5


@pytest.mark.parametrize("source", ["arc", "choices", "labels"])
def test_likelihoods_rank_the_choices(cds, tmp_path, model_directory, source):
    rows = [
        ["question", "x", "y", "answer"],
        *([q, "few", "a lot", "AB"[a % 2]] for q, a in SUM_ROWS),
    ]
    custom = ["dataset=custom", f"dataset.train={write_csv(tmp_path / 'a.csv', rows)}"]
    data = {
        "arc": ["dataset=arc_challenge", f"dataset.path={write_arc(tmp_path / 'arc')}"],
        "labels": custom,
    }
    job = [
        *data.get(source, [*custom, "dataset.choices=[x,y]"]),
        "scoring=likelihood",
        "selector=uniform",
        "k=2",
    ]
    [run], [selected] = cds(*job), cds(*job, "action=select")
    model, tokenizer = AutoModelForCausalLM.from_pretrained(model_directory), tiny.tokenizer()
    choices = {
        line["id"]: line["metadata"]["choices"]
        for line in read_lines(run.directory / "examples.jsonl")
        if line["role"] == "question"
    }
    for sample, line in zip(
        read_samples(run), read_lines(selected.directory / "prompts.jsonl"), strict=True
    ):
        assert line["prompt"].endswith("\n### Answer:") and "(A)" not in line["prompt"]
        start, expected = len(tokenizer.encode(line["prompt"])), {}
        for choice in choices[sample["id"]]:
            terminator = "\n" if source == "labels" else ""
            tokens = torch.tensor(tokenizer.encode(f"{line['prompt']} {choice}{terminator}"))
            scores = model(tokens[None]).logits[0, start - 1 : -1].log_softmax(-1)
            expected[choice] = scores.gather(1, tokens[start:, None]).sum().item()
        assert sample["log_likelihoods"] == pytest.approx(list(expected.values()), abs=2e-3)
        assert sample["correct"] == (max(expected, key=expected.get) == sample["answer"])
        assert sample["prediction_normalised"] == max(
            expected, key=lambda text: expected[text] / len(text)
        )
        assert sample["answer"] in expected
