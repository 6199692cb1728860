"""Read the input of `action=score`: prompts.jsonl with a `completion` on each line."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from cds.errors import UserError
from cds.runs.records import CompletionRecord
from cds.storage.jsonl import read_jsonl
from cds.types import Example, Record, Task

_DATASET_HINT = "Use the dataset and dataset.test_split that the prompts were selected with."


def read_completions(path: Path, task: Task, examples: Sequence[Example]) -> list[CompletionRecord]:
    """Returns the lines sorted by seed and id. A missing optional field is None."""
    examples_by_id = {example.id: example for example in examples}
    prompt_matcher = _PromptMatcher(task, examples)
    records: dict[tuple[int, str], CompletionRecord] = {}
    for source_location, line in read_jsonl(path):
        row = {key.strip().lower(): value for key, value in line.items()}
        record = _parse_row(source_location, row)
        if record.id not in examples_by_id:
            raise UserError(
                f"{source_location}: there is no question {record.id!r}. {_DATASET_HINT}"
            )
        example, prompt = examples_by_id[record.id], row.get("prompt") or row.get("messages")
        if prompt and not prompt_matcher.asks_question(_extract_text(prompt), example):
            raise UserError(
                f"{source_location}: its prompt does not ask question {record.id}, which is "
                f"{example.question[:60]!r}. Restore the line's id. {_DATASET_HINT}"
            )
        if records.setdefault((record.seed, record.id), record) is not record:
            raise UserError(
                f"{source_location} repeats question {record.id} for seed {record.seed}. "
                "Keep one, or give each a different seed."
            )
    if not records:
        raise UserError(
            f"{path} is empty. Add a `completion` to each line of a prompts.jsonl from action=select."
        )
    return [records[key] for key in sorted(records)]


class _PromptMatcher:
    """Compares texts without their whitespace, which chat templates and other programs change."""

    def __init__(self, task: Task, examples: Sequence[Example]) -> None:
        self._task = task
        self._examples = examples
        self._has_question_by_suffix: dict[str, bool] = {}

    def asks_question(self, prompt: str, example: Example) -> bool:
        text = _remove_whitespace(prompt)
        _, rendered_question, suffix = text.rpartition(self._rendered_questions[example.id])
        if not rendered_question:  # The prompt has another template.
            return _remove_whitespace(example.question) in text
        is_demonstration = _remove_whitespace(example.answer) in suffix and self._has_question(
            suffix
        )
        return not is_demonstration

    def _has_question(self, suffix: str) -> bool:
        if suffix not in self._has_question_by_suffix:
            questions = self._rendered_questions.values()
            self._has_question_by_suffix[suffix] = any(question in suffix for question in questions)
        return self._has_question_by_suffix[suffix]

    @cached_property
    def _rendered_questions(self) -> dict[str, str]:
        return {
            example.id: _remove_whitespace(self._task.prompt([], example).question)
            for example in self._examples
        }


def _extract_text(prompt: object) -> str:
    """`prompt` is a string, or chat messages whose content is a string or a list of parts."""
    match prompt:
        case list():
            return "\n".join(map(_extract_text, prompt))
        case {"content": text} | {"text": text}:
            return _extract_text(text)
        case _:
            return str(prompt)


def _remove_whitespace(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).split())


def _parse_row(source_location: str, row: Record) -> CompletionRecord:
    if not isinstance(row.get("id"), str | int):
        raise UserError(f"{source_location} has no `id`. Keep the one that action=select wrote.")
    if not isinstance(row.get("completion"), str):
        raise UserError(
            f"{source_location} has no text in `completion`. "
            "Generate it, or remove the line: it is not scored as a wrong answer."
        )
    seed = str(row.get("seed", 0)).strip().removesuffix(".0")
    if not seed.removeprefix("-").isdecimal():
        raise UserError(f"{source_location} has the seed {seed!r}. Use an integer.")
    fields = {name: row.get(name) for name in CompletionRecord.model_fields}
    try:
        return CompletionRecord.model_validate(
            fields | {"seed": int(seed), "id": str(row["id"]).strip()}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(
            f"{source_location}: `{problem['loc'][0]}` is not valid ({problem['msg']}). Correct it or omit it."
        ) from error
