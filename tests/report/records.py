"""Run directories with synthetic samples, written through the real `Run`."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

from cds.pipeline.actions import create_run
from cds.pipeline.identity import describe_data
from cds.report.collect import collect_results
from cds.report.comparisons import compare_results
from cds.runs.records import Sample
from cds.types import Example
from tests.helpers import create_example, create_job

SUBJECTS = {
    "algebra": 1187,
    "geometry": 479,
    "precalculus": 546,
    "number_theory": 540,
    "counting_and_probability": 474,
}
SIZES = {"math": 5000, "arc_challenge": 1172, "mercury": 256}
POOL = [create_example(f"shown{index}", 1 + index % 5) for index in range(12)]

get_job = cache(create_job)


def create_questions(count, subjects=None, generate_text=None):
    """`subjects` maps a subject to its number of questions. `generate_text` takes a word count."""
    names = [name for name, size in (subjects or {}).items() for _ in range(size)] + [None] * count
    questions = [
        create_example(f"{index:04}", 1 + index % 5, subject=names[index]) for index in range(count)
    ]
    if generate_text:
        return [
            replace(e, question=generate_text(35), solution=generate_text(85)) for e in questions
        ]
    return questions


def create_sample(seed, question_id, scores, **changes):
    fields = {
        "seed": seed,
        "id": question_id,
        "subject": None,
        "difficulty": None,
        "answer": "1",
        "prediction": "1",
    }
    fields |= {
        "demonstrations": [],
        "dropped": [],
        "prompt_tokens": 1,
        "completion": "",
        "completion_tokens": 1,
    }
    fields |= {"finish_reason": "stop", "grader_timed_out": False}
    return Sample(**fields | changes, scores=scores, correct=max(scores.values()) == 1)


def write_run(
    output_dir, overrides, questions, get_score, get_fields=None, dtype="float32", pool=POOL
):
    """`get_score(seed, index)` returns whether that sample is correct, or its metrics.

    `get_fields(seed, index)` returns the sample's other fields. By default, each question has its
    own demonstrations.
    """
    no_dataset = SimpleNamespace(count_left_out_rows=dict)  # The questions are synthetic.
    job = replace(get_job(*overrides.split()), output_dir=output_dir, data=no_dataset)
    encoder = (job.settings.selector or {}).get("retriever", {}).get("encoder")
    inputs = {
        "encoder": encoder and {"name": encoder},
        "model": {"name": job.model.name, "chat": False, "window": 4096, "dtype": dtype},
    }
    pool_ids = [example.id for example in pool] * 2
    samples = []
    for seed in job.seeds:
        for index, question in enumerate(questions):
            score = get_score(seed, index)
            scores = score if isinstance(score, dict) else {"accuracy": float(score)}
            start = index % len(pool)
            fields = {"demonstrations": pool_ids[start : start + job.k]}
            fields |= {key: question.metadata[key] for key in ("subject", "difficulty")}
            fields |= get_fields(seed, index) if get_fields else {}
            samples.append(create_sample(seed, question.id, scores, **fields))
    run = create_run(job, describe_data(questions, pool if job.k else []), inputs)
    with run.track_status():
        run.write_examples(questions, pool)
        run.write_samples(samples)
    return run


def answer_first(count):
    """Returns a `get_score` under which the first `count` questions are correct."""
    return lambda _, index: index < count


def write_runs(output_dir, correct_counts, question_count=100, **options):
    """`correct_counts` maps each run's overrides to its number of correct questions."""
    questions = create_questions(question_count)
    return [
        write_run(output_dir, overrides, questions, answer_first(count), **options)
        for overrides, count in correct_counts.items()
    ]


def compare_runs(runs, baseline=None):
    return compare_results(collect_results(runs)[0], baseline)


def read_rows(table):
    """Returns each row as a dict by column name."""
    return [dict(zip(table.columns, row, strict=True)) for rows in table.sections for row in rows]


def write_label_run(output_dir, overrides, labels, shown_labels, predictions):
    """Question `i` has `labels[i]`, demonstrations with `shown_labels[i]`, and `predictions[i]`."""
    names = sorted({*labels, *"".join(shown_labels)})
    metadata = {"answer_type": "label", "labels": names, "subject": None, "difficulty": None}
    questions = [Example(f"q{i}", f"text {i}", "", name, metadata) for i, name in enumerate(labels)]
    pool = [
        Example(f"{name}{index}", f"example {name}{index}", "", name, metadata)
        for name in names
        for index in range(3)
    ]

    def get_fields(_, index):
        ids = [f"{name}{position}" for position, name in enumerate(shown_labels[index])]
        return {"demonstrations": ids, "answer": labels[index], "prediction": predictions[index]}

    return write_run(
        output_dir,
        f"dataset=custom dataset.train=data/tickets.csv k=3 {overrides}",
        questions,
        lambda _, index: predictions[index] == labels[index],
        get_fields,
        pool=pool,
    )
