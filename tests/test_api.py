import re
from dataclasses import replace

import datasets
import pandas as pd
import pytest
from langchain_core.prompts import FewShotPromptTemplate, PromptTemplate

import cds as package
from cds.langchain import ExampleSelector
from tests.helpers import ROOT, read_lines
from tests.tasks.files import write_csv
from tests.test_cli import run_python

ROWS = [
    {
        "text": f"Is {n} {'very ' * (n % 9)}odd?",
        "answer": rf"\frac{{{n}}}{{2}}",
        "difficulty": n % 6,
    }
    for n in range(30)
]
QUESTIONS = ["Is 77 very odd?", "Is 8 even?", ROWS[3]["text"]]


class LastRows:
    """A selector, a retriever and a measurer that use the number in a question."""

    def measure(self, examples):
        return [int(example.question.split()[1]) for example in examples]

    def retrieve(self, queries, candidates, n, seed):
        numbers = self.measure(candidates)
        return [sorted(range(len(numbers)), key=lambda index: -numbers[index])[:n] for _ in queries]

    def select(self, queries, pool, k, seed):
        return [
            [replace(pool[row]) for row in rows] for rows in self.retrieve(queries, pool, k, seed)
        ]


def select_numbers(**arguments):
    demonstrations = package.Demonstrations(ROWS, question="text", k=3, **arguments)
    return [int(row["text"].split()[1]) for row in demonstrations.select("Is 77 odd?")]


def test_components_may_be_instances():
    assert select_numbers(selector=LastRows(), order="as_selected") == [29, 28, 27]
    assert select_numbers(selector="kate", retriever=LastRows(), order="as_selected") == [
        29,
        28,
        27,
    ]
    parts = {"retriever": LastRows(), "measurer": LastRows()}
    assert select_numbers(order="easy_to_hard", **parts) == [9, 19, 29]


def test_a_token_budget_drops_the_least_relevant_or_else_the_longest():
    def count_tokens(rows, question):
        return sum(len(text.split()) for text in [question, *(row["text"] for row in rows)])

    arguments = {"retriever": LastRows(), "order": "as_selected", "count_tokens": count_tokens}
    for budget, expected in [(15, [29, 28, 27]), (14, [29, 28]), (11, [29]), (3, [])]:
        assert select_numbers(selector="kate", max_prompt_tokens=budget, **arguments) == expected
    assert select_numbers(selector=LastRows(), max_prompt_tokens=14, **arguments) == [28, 27]
    with pytest.raises(package.UserError, match="Increase max_prompt_tokens=2"):
        select_numbers(selector="kate", max_prompt_tokens=2, **arguments)


@pytest.mark.parametrize(
    "choice",
    [
        {"selector": "cds"},
        {"selector": "uniform", "order": "hard_to_easy"},
        {"selector": "dpp", "order": "most_similar_last"},
        {"selector": "cds", "retriever": "bm25", "measurer": "complexity"},
        {"selector": "coverage", "order": "as_selected"},
        {"selector": "cds", "retriever": "answer_aware", "order": "most_similar_last"},
        {"selector": "cds", "retriever": "bertscore"},
        {"selector": "cds_local", "retriever": "hybrid", "order": "as_selected"},
        {"selector": "cached_prefix", "retriever": "bm25", "k": 8},
        {"selector": "cone", "retriever": "bm25", "order": "as_selected"},
    ],
)
def test_the_picks_are_the_command_lines(cds, tmp_path, model_directory, encoder_directory, choice):
    uses_encoder = choice.get("retriever") != "bm25"
    options = {"retriever.encoder": str(encoder_directory)} if uses_encoder else {}
    train = write_csv(tmp_path / "train.csv", [list(ROWS[0]), *(row.values() for row in ROWS)])
    test = write_csv(
        tmp_path / "test.csv", [["text", "answer"], *([text, 1] for text in QUESTIONS)]
    )
    files = [
        "dataset=custom",
        f"dataset.train={train}",
        f"dataset.test={test}",
        "dataset.question=text",
    ]
    overrides = [f"{key}={value}" for key, value in (choice | options).items()]
    [run] = cds(*files, "action=select", "seeds=2", *overrides)
    texts = {line["id"]: line["question"] for line in read_lines(run.directory / "examples.jsonl")}
    expected = {
        texts[line["id"]]: [texts[i] for i in line["demonstrations"]]
        for line in read_lines(run.directory / "prompts.jsonl")
    }

    options["cache_dir"] = str(tmp_path)
    for examples in (ROWS[::-1], pd.DataFrame(ROWS), datasets.Dataset.from_list(ROWS)):
        demonstrations = package.Demonstrations(
            examples, question="text", seed=2, options=options, model=str(model_directory), **choice
        )
        assert {
            text: [row["text"] for row in demonstrations.select(text)] for text in QUESTIONS
        } == expected
        assert all(row in ROWS for row in demonstrations.select(QUESTIONS[0]))


@pytest.mark.parametrize("retriever", ["similarity", "bertscore", "answer_aware"])
def test_a_live_question_leaves_nothing_on_disk(tmp_path, encoder_directory, retriever):
    options = {"retriever.encoder": str(encoder_directory), "cache_dir": str(tmp_path)}
    demonstrations = package.Demonstrations(
        ROWS, "cds", retriever, question="text", options=options
    )
    demonstrations.select(QUESTIONS[0])
    before = sorted(tmp_path.rglob("*"))
    assert len(demonstrations.select(QUESTIONS[1])) == 5
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"selector": "best"}, "Choose one of: cached_prefix, cds"),
        ({"question": "ask"}, "column 'ask'"),
        ({"questoin": "text"}, "no option columns.questoin"),
        ({"measurer": "loss"}, "only on the command line"),
        ({"k": -1}, "k=-1"),
        ({"selector": "cone"}, "Pass its Hub id as `model`"),
        ({"selector": LastRows}, "nor an instance with a `select` method"),
        ({"retriever": LastRows(), "options": {"retriever.b": 1}}, "retriever instance"),
        ({"max_prompt_tokens": 9}, "count_tokens together"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(package.UserError, match=message):
        package.Demonstrations(ROWS, **{"question": "text"} | arguments)


def test_langchains_few_shot_template_shows_the_picks_with_their_braces():
    demonstrations = package.Demonstrations(ROWS, "kate", "bm25", k=2, question="text")
    selector = ExampleSelector(demonstrations, input_key="input")
    selector.add_example({"text": "Is zebra odd?", "answer": "{no}"})
    prompt = FewShotPromptTemplate(
        example_selector=selector,
        example_prompt=PromptTemplate.from_template("{text} {answer}"),
        suffix="{input}",
        input_variables=["input"],
    )
    output = [f"{row['text']} {row['answer']}" for row in demonstrations.select("zebra 7")]
    assert prompt.format(input="zebra 7") == "\n\n".join([*output, "zebra 7"])
    assert sorted(output) == [
        r"Is 7 very very very very very very very odd? \frac{7}{2}",
        "Is zebra odd? {no}",
    ]


def test_the_manuals_examples_run_without_torch_or_hydra():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-data.md").read_text(), re.DOTALL)
    assert len(blocks) == 2 and all("print(" in block for block in blocks)
    process = run_python(
        ["-c", "\n".join([*blocks, "import sys; print({'torch', 'hydra'} & set(sys.modules))"])]
    )
    assert process.stdout.endswith("Q: What is 7 times 31?\nA:\nset()\n"), process.stderr
    assert process.stdout.count("'question':") == 5 and process.stdout.count("Q: ") == 6
