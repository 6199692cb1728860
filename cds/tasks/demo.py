"""The built-in dataset: generated word problems that a small model can partly solve."""

from collections.abc import Sequence
from itertools import islice

from cds.errors import UserError
from cds.grading.grader import AnswerGrader
from cds.tasks.template import Template
from cds.tasks.word_problems import generate_problems
from cds.types import Example, Prompt, Score

MAX_SPLIT_SIZE = 10_000  # Level 1 has too few distinct problems for a larger split.


class Demo:
    def __init__(
        self, template: Template, train_size: int, test_size: int, metric: str = "accuracy"
    ) -> None:
        self._split_sizes = {"train": train_size, "test": test_size}
        for split, size in self._split_sizes.items():
            if not 1 <= size <= MAX_SPLIT_SIZE:
                setting = f"dataset.{split}_size={size}"
                raise UserError(f"{setting} is out of range. Use 1 to {MAX_SPLIT_SIZE}.")
        self._template = template
        self.stop = template.stop
        self.grader = AnswerGrader(template.stop, "math", metric)

    @property
    def grader_version(self) -> str:
        return self.grader.version

    def load(self, split: str) -> list[Example]:
        if split not in self._split_sizes:
            raise UserError(f"The demo dataset has no split {split!r}. Use train or test.")
        return list(islice(generate_problems(split), self._split_sizes[split]))

    def prompt(self, demonstrations: Sequence[Example], question: Example) -> Prompt:
        return self._template.render_prompt(demonstrations, question)

    def score(self, example: Example, completion: str) -> Score:
        return self.grader.score_completion(example, completion)
