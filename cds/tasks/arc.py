"""ARC-Challenge (Clark et al., 2018): multiple-choice science questions for grades 3 to 9."""

from collections.abc import Sequence
from pathlib import Path

from cds.errors import UserError
from cds.grading.grader import AnswerGrader
from cds.tasks.arc_archive import SPLITS, resolve_data_directory
from cds.tasks.arc_loader import load_examples
from cds.tasks.multiple_choice import convert_to_cloze
from cds.tasks.template import Template
from cds.types import Example, Prompt, Score


class Arc:
    def __init__(
        self,
        template: Template,
        url: str,
        cache_dir: Path,
        path: Path | None = None,
        metric: str = "accuracy",
    ) -> None:
        self._template = template
        self._url = url
        self._cache_dir = cache_dir
        self._path = path
        self.stop = template.stop
        self.grader = AnswerGrader(template.stop, "choice", metric)

    @property
    def grader_version(self) -> str:
        return self.grader.version

    def load(self, split: str) -> list[Example]:
        if split not in SPLITS:
            raise UserError(f"ARC has no split {split!r}. Use train, dev or test.")
        return load_examples(resolve_data_directory(self._path, self._url, self._cache_dir), split)

    def prompt(self, demonstrations: Sequence[Example], question: Example) -> Prompt:
        return self._template.render_prompt(demonstrations, question)

    def score(self, example: Example, completion: str) -> Score:
        return self.grader.score_completion(example, completion)

    def as_cloze(self, example: Example) -> Example:
        return convert_to_cloze(example)
