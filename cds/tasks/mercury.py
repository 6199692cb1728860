"""Mercury (Du et al., 2024): LeetCode tasks, scored by a program's correctness and runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from cds.errors import UserError
from cds.grading import versions
from cds.grading.programs.execution import Tests
from cds.grading.programs.extraction import extract_program
from cds.grading.programs.judge import Judge
from cds.grading.sandbox.client import Sandbox
from cds.tasks.mercury_loader import load_examples
from cds.tasks.template import Template
from cds.types import Example, Prompt, Score


class Mercury:
    def __init__(
        self,
        template: Template,
        repository: str,
        cache_dir: Path,
        path: Path | None = None,
        seconds: Annotated[float, Field(gt=0, le=600)] = 10,
        memory_mb: Annotated[int, Field(ge=256, le=1 << 20)] = 1024,
        isolate: bool = True,
    ) -> None:
        self._template = template
        self._repository = repository
        self._path = path and Path(path).expanduser()
        self._sandbox = Sandbox(seconds, memory_mb << 20, isolate)
        self._judge = Judge(self._sandbox, Path(cache_dir).expanduser())
        # Examples carry only the hash, which keeps the test cases out of run directories.
        self._tests_by_hash: dict[str, Tests] = {}
        self.stop = template.stop

    @property
    def grader_version(self) -> str:
        graders = (versions.EXTRACTION, versions.PROGRAM_EXTRACTION, versions.EXECUTION)
        return versions.format_grader_version(*graders)

    def load(self, split: str) -> list[Example]:
        if split not in ("train", "eval"):
            raise UserError(f"Mercury has no split {split!r}. Use train or eval.")
        examples, tests_by_hash = load_examples(self._repository, self._path, split)
        self._tests_by_hash |= tests_by_hash
        return examples

    def prompt(self, demonstrations: Sequence[Example], question: Example) -> Prompt:
        return self._template.render_prompt(demonstrations, question)

    def check_can_score(self, questions: Sequence[Example]) -> None:
        for question in questions:
            if question.metadata["tests_hash"] not in self._tests_by_hash:
                message = f"Task {question.id} has no test cases. Set dataset.test_split=eval."
                raise UserError(message)
        self._sandbox.check_available()

    def score(self, example: Example, completion: str) -> Score:
        program = extract_program(completion, example.metadata["starter_code"])
        tests = self._tests_by_hash[example.metadata["tests_hash"]]
        return self._judge.score_program(tests, program)
