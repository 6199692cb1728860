"""MATH (Hendrycks et al., 2021): competition problems in seven subjects and five levels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cds.errors import UserError
from cds.grading.extraction import AnswerFormat, extract_answer
from cds.grading.grader import AnswerGrader
from cds.grading.math.parsing import parse_math
from cds.tasks.math_loader import load_examples, resolve_data_directory
from cds.tasks.template import Template
from cds.types import Example, Prompt, Score


class Math:
    def __init__(
        self,
        template: Template,
        repository: str,
        path: Path | None = None,
        metric: str = "accuracy",
    ) -> None:
        self._template = template
        self._repository = repository
        self._path = path
        self.stop = template.stop
        self.grader = AnswerGrader(template.stop, "math", metric)

    @property
    def grader_version(self) -> str:
        return self.grader.version

    def load(self, split: str) -> list[Example]:
        if split not in ("train", "test"):
            raise UserError(f"MATH has no split {split!r}. Use train or test.")
        return load_examples(self._data_directory, split)

    def prompt(self, demonstrations: Sequence[Example], question: Example) -> Prompt:
        return self._template.render_prompt(demonstrations, question)

    def score(self, example: Example, completion: str) -> Score:
        # `answer` is the solution's last box, and a few solutions box each of several values.
        stated = extract_answer(example.solution, None, AnswerFormat(parse_math))
        if stated and example.answer in stated.text and example.answer != stated.text:
            accepted = {"accepted_answers": [example.answer, stated.text]}
            example = replace(example, metadata={**example.metadata, **accepted})
        return self.grader.score_completion(example, completion)

    @cached_property
    def _data_directory(self) -> Path:
        """Cached, so that both splits come from one revision."""
        return resolve_data_directory(self._repository, self._path)
