"""The prompt template, and the stop conditions that it implies."""

import re
from collections.abc import Sequence

from cds.errors import UserError
from cds.types import Example, Prompt, Stop

# str.format would parse LaTeX's braces as fields.
_FIELD = re.compile(r"(?<![\w\\}])\{([a-z_]{3,})\}|\{(question|solution|answer)\}")


class Template:
    """A demonstration is `question` followed by `response`.

    Their fields are {question}, {solution}, {answer} and the `metadata_fields`. If `answer_header`
    is None, only the `stop` strings end a completion. If it is empty, the answer is the first line.
    `instruction` and `system` may list the dataset's labels with {labels}.
    """

    def __init__(
        self,
        question: str,
        response: str,
        answer_header: str | None,
        stop: str | list[str],
        separator: str = "\n\n",
        metadata_fields: Sequence[str] = (),
        instruction: str | None = None,
        system: str | None = None,
    ) -> None:
        _check_fields(question, response, metadata_fields)
        if answer_header is not None:
            _check_answer_header(answer_header, response)
        stop_strings = (stop,) if isinstance(stop, str) else tuple(stop)
        if "" in stop_strings:
            raise UserError(
                "dataset.template.stop contains an empty string, which would end every "
                "completion before its first token. Remove it."
            )
        # Tokenizers attach a space to the following word, so a prompt must not end in one.
        self._question = question.rstrip(" ")
        self._response = question[len(self._question) :] + response
        self._separator = separator
        self._instruction = (instruction or "").strip()
        self._system = (system or "").strip()
        self.stop = Stop(stop_strings, answer_header and answer_header.strip())

    def render_prompt(self, demonstrations: Sequence[Example], question: Example) -> Prompt:
        turns = tuple(map(self._render_demonstration, demonstrations))
        question_text = _fill_fields(self._question, question).rstrip(" ")
        instruction, system = (
            _fill_labels(text, question) for text in (self._instruction, self._system)
        )
        return Prompt(turns, question_text, self._separator, instruction, system)

    def _render_demonstration(self, example: Example) -> tuple[str, str]:
        return _fill_fields(self._question, example), _fill_fields(self._response, example)


def _check_fields(question: str, response: str, metadata_fields: Sequence[str]) -> None:
    if _find_fields(question) - {*metadata_fields} != {"question"}:
        raise UserError(
            "dataset.template.question must contain {question}, and no other field except those "
            "in dataset.template.metadata_fields."
        )
    if not _find_fields(response) <= {"solution", "answer"}:
        raise UserError("dataset.template.response accepts only {solution} and {answer}.")


def _check_answer_header(answer_header: str, response: str) -> None:
    is_bare_answer = response.strip() == "{answer}"
    is_valid = answer_header in response if answer_header.strip() else is_bare_answer
    if not is_valid:
        raise UserError(
            f"dataset.template.response does not contain the answer header {answer_header!r}, so "
            "no answer could be extracted. Set dataset.template.answer_header to the text that "
            "precedes {answer} there."
        )


def _find_fields(text: str) -> set[str]:
    return {field[1] or field[2] for field in _FIELD.finditer(text)}


def _fill_labels(text: str, example: Example) -> str:
    if "{labels}" not in text:
        return text
    labels = example.metadata.get("labels")
    if not labels:
        raise UserError(
            "dataset.template has {labels}, but this dataset has none. Remove it, or set "
            "dataset.answer_type to label or set."
        )
    separator = "\n" if any("," in label for label in labels) else ", "
    return text.replace("{labels}", separator.join(labels))


def _fill_fields(text: str, example: Example) -> str:
    values = {
        **example.metadata,
        "question": example.question,
        "solution": example.solution,
        "answer": example.answer,
    }
    try:
        return _FIELD.sub(lambda field: str(values[field[1] or field[2]]), text)
    except KeyError as error:
        message = f"This dataset has no field {error}. Remove it from dataset.template."
        raise UserError(message) from error
