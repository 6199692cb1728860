"""`dataset=custom`: any table of questions and answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from cds.errors import UserError
from cds.grading.grader import AnswerGrader, AnswerType
from cds.grading.labels import find_label
from cds.tasks.custom.columns import Columns
from cds.tasks.custom.loader import CustomLoader
from cds.tasks.custom.numbers import DecimalSeparator
from cds.tasks.multiple_choice import build_cloze, convert_to_cloze
from cds.tasks.template import Template
from cds.types import Example, Prompt, Score, Stop
from cds.validation import call_validated


class Custom:
    """`column_options` are the fields of `Columns`."""

    def __init__(
        self,
        template: Template,
        train: str,
        test: str | None = None,
        subset: str | None = None,
        sheet: str | None = None,
        test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.3,
        answer_type: AnswerType | Literal["auto"] = "auto",
        encoding: str | None = None,
        decimal_separator: DecimalSeparator | None = None,
        path: Path | None = None,
        metric: str = "accuracy",
        **column_options: Any,
    ) -> None:
        columns = call_validated(Columns, "dataset", column_options)
        if answer_type != "auto" and (answer_type == "choice") != bool(columns.choices):
            raise UserError(
                f"dataset.answer_type={answer_type} conflicts with "
                f"dataset.choices={columns.choices or 'null'}. Omit dataset.answer_type."
            )
        if columns.choices:
            answer_type = "choice"
        self._template = template
        self._loader = CustomLoader(
            train,
            test,
            subset,
            sheet,
            test_fraction,
            answer_type,
            columns,
            encoding,
            decimal_separator,
            path,
        )
        self.grader = AnswerGrader(template.stop, answer_type, metric)
        self._has_multiline_answers = False

    @property
    def stop(self) -> Stop:
        """Read after `load`: the end of the first line does not end an answer of several lines."""
        stop = self._template.stop
        return Stop(stop.strings) if self._has_multiline_answers else stop

    @property
    def grader_version(self) -> str:
        """With answer_type=auto, this covers every grader that the data could select."""
        return self.grader.version

    def load(self, split: str) -> list[Example]:
        examples = self._loader.load_split(split)
        self._has_multiline_answers |= any(item.metadata.get("multiline") for item in examples)
        return examples

    def prompt(self, demonstrations: Sequence[Example], question: Example) -> Prompt:
        return self._template.render_prompt(demonstrations, question)

    def score(self, example: Example, completion: str) -> Score:
        return self.grader.score_completion(example, completion)

    def as_cloze(self, example: Example) -> Example:
        if example.metadata["answer_type"] == "choice":
            return convert_to_cloze(example)
        labels = example.metadata.get("labels")
        if example.metadata["answer_type"] != "label" or not labels:
            raise UserError(
                "scoring=likelihood needs choices or labels. Set dataset.choices, or dataset.answer_type=label."
            )
        answers = [find_label(answer, labels) or answer for answer in example.accepted_answers]
        return build_cloze(example, example.question, labels, answers)
