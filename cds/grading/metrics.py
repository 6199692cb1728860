"""`dataset.metric`: the score that comparisons use."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from pkgutil import resolve_name

lazy from sacrebleu.metrics.chrf import CHRF

from cds.errors import UserError, get_first_line
from cds.grading import versions
from cds.grading.json_values import count_json_fields
from cds.grading.label_sets import resolve_members
from cds.grading.text import normalize_answer
from cds.storage.hashing import compute_digest
from cds.types import Example, Score

type MetricFunction = Callable[[str, Example], float]

# Scripts without spaces have one token per character.
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff]+")
_ENCLOSING_PUNCTUATION = ".,;:!?\"'()"


def compute_f1(prediction: str, example: Example) -> float:
    """The best F1 over the accepted answers, of set members, JSON fields or tokens."""
    predicted = _count_items(prediction, example)
    scores = []
    for answer in example.accepted_answers:
        expected = _count_items(answer, example)
        total = predicted.total() + expected.total()
        scores.append(2 * (predicted & expected).total() / total if total else 1.0)
    return max(scores)


def compute_chrf(prediction: str, example: Example) -> float:
    """Sentence-level chrF with sacrebleu's defaults, against the best accepted answer."""
    return float(CHRF().sentence_score(prediction, example.accepted_answers).score) / 100


_BUILT_IN_FUNCTIONS = frozendict(f1=compute_f1, chrf=compute_chrf)


class Metric:
    """`name` is accuracy, f1, chrf, or the dotted path of a `MetricFunction`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._is_built_in = name == "accuracy" or name in _BUILT_IN_FUNCTIONS
        if not self._is_built_in and not re.fullmatch(r"\w+(?:[.:]\w+)+", name):
            raise UserError(
                f"dataset.metric={name} is not valid. Use accuracy, f1, chrf, or the dotted path "
                "of a function, such as my_metrics.score."
            )

    @property
    def version(self) -> str:
        """Empty for accuracy. A user's function is identified by the source of its file."""
        if self._name == "accuracy":
            return ""
        if self._is_built_in:
            return versions.format_grader_version(
                versions.F1 if self._name == "f1" else versions.CHRF
            )
        module = inspect.getmodule(self._function)
        path = getattr(module, "__file__", None)
        source = Path(path).read_bytes().replace(b"\r\n", b"\n") if path else b""
        return f"metric={compute_digest([source])[:12]}"

    def check_can_score(self, example: Example) -> None:
        """Calls a user's function once, so that it fails before generation."""
        if not self._is_built_in:
            self._compute_value(example.answer, example)

    def add_to_score(self, score: Score, example: Example) -> Score:
        """Makes this metric the first of `score.metrics`. An unparsed answer scores 0."""
        if self._name == "accuracy":
            return score
        if score.prediction is None:
            value = 0.0
        elif self._name == "f1" and score.correct:
            value = 1.0
        else:
            value = self._compute_value(score.prediction, example)
        return replace(score, metrics={self._name: value, **score.metrics})

    def _compute_value(self, prediction: str, example: Example) -> float:
        function = self._function
        try:
            value: object = function(prediction, example)
        except Exception as error:
            if self._is_built_in:
                raise
            raise UserError(
                f"dataset.metric={self._name} raised {type(error).__name__} for question "
                f"{example.id}: {get_first_line(error)}. It is called with the prediction and the example."
            ) from error
        number = value.item() if hasattr(value, "item") else value
        if not (isinstance(number, Real) and 0 <= float(number) <= 1):
            raise UserError(
                f"dataset.metric={self._name} returned {value!r:.80} for question {example.id}. "
                "Return a number from 0 to 1."
            )
        return float(number)

    @cached_property
    def _function(self) -> MetricFunction:
        try:
            function: MetricFunction = _BUILT_IN_FUNCTIONS.get(self._name) or resolve_name(
                self._name
            )
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise UserError(
                f"Cannot import dataset.metric={self._name}: {get_first_line(error)}. "
                "Install its package, or add its directory to PYTHONPATH."
            ) from error
        return function


def _count_items(answer: str, example: Example) -> Counter[Hashable]:
    match example.metadata.get("answer_type"):
        case "json":
            return count_json_fields(answer)
        case "set":
            return Counter(resolve_members(answer, example.metadata["labels"]))
        case _:
            tokens = _TOKEN.findall(normalize_answer(answer))
            return Counter(token.strip(_ENCLOSING_PUNCTUATION) or token for token in tokens)
