"""Render one self-contained HTML file: the answers, tables, figures and a browser of questions."""

import json
import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import jinja2

from cds.errors import UserError
from cds.report.answers import Answer
from cds.report.comparisons import Group
from cds.report.figures import RenderedFigure
from cds.report.results import Result
from cds.report.table import Table
from cds.runs.metrics import group_by
from cds.runs.records import ExampleRecord
from cds.storage.jsonl import read_jsonl
from cds.types import Record

_SAMPLE_FIELDS = (
    "seed",
    "correct",
    "prediction",
    "completion",
    "demonstrations",
    "dropped",
    "failure",
    "error",
)


def render_page(
    groups: Sequence[Group],
    answers: Sequence[Answer],
    parts: Sequence[Table | RenderedFigure],
    notes: Sequence[str],
) -> Iterator[str]:
    """Yields chunks, so that few groups' samples are in memory, here and in the browser."""
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.filters["cell_class"] = lambda cell: type(cell).__name__.lower()
    environment.tests["table"] = lambda part: isinstance(part, Table)
    return environment.get_template("index.html").generate(
        answers=answers,
        sections=group_by(parts, lambda part: part.name),
        notes=notes,
        group_headings=[group.heading for group in groups],
        compressed_groups=_compress_groups(groups),
    )


def _compress_groups(groups: Sequence[Group]) -> Iterator[bytes]:
    """zlib releases the GIL, so one group is compressed while the next is read."""
    with ThreadPoolExecutor(1) as pool:
        compress = partial(zlib.compress, level=1)
        yield from pool.map(compress, map(_serialize_group, groups), buffersize=1)


def _serialize_group(group: Group) -> bytes:
    examples: dict[str, dict[str, Record]] = {"question": {}, "demonstration": {}}
    runs: list[Record] = []
    # An id is unique only within a pool, and the runs of a group may have different pools.
    for pool_index, results in enumerate(
        group_by(group.results, lambda result: result.identity.data.pool_hash).values()
    ):
        for result in results:
            with suppress(UserError):  # The page then shows ids in place of texts.
                for example in result.run.read_examples():
                    prefix = f"{pool_index}/" if example.role == "demonstration" else ""
                    examples[example.role][prefix + example.id] = _serialize_example(example)
            runs.append(_serialize_run(result) | {"pool": pool_index})
    labels = [result.label for result in group.results]
    content = {
        "runs": sorted(runs, key=lambda run: labels.index(run["label"])),
        "best": group.best.label,
        "metric": group.best.primary_metric,
        "questions": list(examples["question"].items()),
        "demonstrations": list(examples["demonstration"].items()),
    }
    return json.dumps(content, check_circular=False).encode()


def _serialize_example(example: ExampleRecord) -> Record:
    texts = {"question": example.question, "solution": example.solution, "answer": example.answer}
    if example.role == "question" and example.metadata.get("accepted_answers"):
        texts["answer"] = "\nor\n".join(example.metadata["accepted_answers"])
    return texts | {key: example.metadata.get(key) for key in ("subject", "difficulty")}


def _serialize_run(result: Result) -> Record:
    """Does not validate the samples again, which would take longer than parsing them."""
    metric = result.primary_metric
    samples: dict[str, list[Record]] = defaultdict(list)
    for _, sample in read_jsonl(result.run.directory / "samples.jsonl"):
        fields = {name: sample[name] for name in _SAMPLE_FIELDS if name in sample}
        fields["score"] = sample["scores"][metric]
        fields["isCutOff"] = sample["finish_reason"] == "length"
        samples[str(sample["id"])].append(fields)
    return {"label": result.label, "samples": list(samples.items())}
