"""Grade a completion: extract its answer, compare it with the accepted answers, and add the metric."""

from dataclasses import replace
from functools import partial
from typing import Literal

from cds.grading import versions
from cds.grading.choices import parse_choice
from cds.grading.extraction import Answer, AnswerFormat, extract_answer, get_reply
from cds.grading.free_text import parse_free_text
from cds.grading.json_values import is_json, load_json, parse_json
from cds.grading.label_sets import parse_label_set, resolve_members
from cds.grading.labels import find_label, parse_label
from cds.grading.math.grader import MathGrader
from cds.grading.math.parsing import parse_math
from cds.grading.metrics import Metric
from cds.grading.text import are_equal_texts
from cds.types import Example, Score, Stop

AnswerType = Literal["text", "math", "label", "choice", "json", "set"]

_VERSIONS_BY_ANSWER_TYPE = frozendict(
    auto=(versions.LABEL, versions.MATH, versions.TEXT, versions.JSON),
    choice=(versions.CHOICE,),
    label=(versions.LABEL, versions.TEXT),
    math=(versions.MATH,),
    text=(versions.TEXT,),
    json=(versions.JSON,),
    set=(versions.SET, versions.LABEL, versions.TEXT),
)


class AnswerGrader:
    """With `answer_type` "auto", each example has its type in `metadata["answer_type"]`."""

    def __init__(self, stop: Stop, answer_type: AnswerType | Literal["auto"], metric: str) -> None:
        self.metric = Metric(metric)
        self._stop = stop
        self._answer_type = answer_type
        self._math_grader = MathGrader()

    @property
    def version(self) -> str:
        graders = _VERSIONS_BY_ANSWER_TYPE[self._answer_type]
        return f"{versions.format_grader_version(versions.EXTRACTION, *graders)} {self.metric.version}".strip()

    def score_completion(self, example: Example, completion: str) -> Score:
        answer_type = example.metadata.get("answer_type", self._answer_type)
        reply = get_reply(completion, self._stop)
        answer_format = _create_answer_format(answer_type, example)
        is_gold_text = answer_type == "text" and reply.strip() in example.accepted_answers
        if is_gold_text or (answer_type == "json" and is_json(reply)):
            # An answer may itself contain a fence or "the answer is".
            answer: Answer | None = Answer(reply.strip(), "reply", reply.strip())
        else:
            answer = extract_answer(reply, self._stop.answer_header, answer_format)
        score = self._compare_prediction(answer_type, example, answer)
        is_parsed = answer is not None and score.prediction is not None
        details = {
            **score.details,
            "answer_source": answer.source if answer and is_parsed else None,
        }
        return self.metric.add_to_score(replace(score, details=details), example)

    def _compare_prediction(
        self, answer_type: str, example: Example, answer: Answer | None
    ) -> Score:
        golds, prediction = example.accepted_answers, answer.text if answer else None
        if answer_type == "math":
            scores = [self._math_grader.score_prediction(gold, prediction) for gold in golds]
            return max(scores, key=lambda score: (*score.metrics.values(), score.timed_out))
        is_verbatim = answer is not None and answer.raw_text in golds
        if answer_type == "label":
            gold = get_gold_label(example, prediction)
            metrics = {"accuracy": float(prediction == gold), "exact_match": float(is_verbatim)}
            return Score(prediction, prediction == gold, metrics, details={"label": gold})
        correct = prediction is not None and any(
            _are_equal(answer_type, example, gold, prediction) for gold in golds
        )
        metrics = {"accuracy": float(correct)}
        if answer_type == "text":
            metrics["exact_match"] = float(is_verbatim)
        return Score(prediction, correct, metrics)


def get_gold_label(example: Example, prediction: str | None) -> str:
    """Return the predicted label if it is accepted, and otherwise the example's first answer."""
    labels = example.metadata["labels"]
    accepted = [find_label(answer, labels) or answer for answer in example.accepted_answers]
    return prediction if prediction in accepted else accepted[0]


def _create_answer_format(answer_type: str, example: Example) -> AnswerFormat:
    metadata = example.metadata
    match answer_type:
        case "math":
            return AnswerFormat(parse_math)
        case "choice":
            return AnswerFormat(partial(parse_choice, choices=metadata["choices"]))
        case "label" if not metadata.get("multiline"):
            return AnswerFormat(partial(parse_label, labels=metadata["labels"]))
        case "label":
            return AnswerFormat(partial(parse_label, labels=metadata["labels"]), True, True)
        case "json":
            return AnswerFormat(parse_json, is_free_text=True, multiline=True)
        case "set":
            parse = partial(parse_label_set, labels=metadata["labels"])
            return AnswerFormat(parse, is_free_text=True, multiline=True)
        case _:
            return AnswerFormat(parse_free_text, True, bool(metadata.get("multiline")))


def _are_equal(answer_type: str, example: Example, gold: str, prediction: str) -> bool:
    match answer_type:
        case "choice":
            return gold == prediction
        case "json":
            return load_json(gold) == load_json(prediction)
        case "set":
            labels = example.metadata["labels"]
            return resolve_members(gold, labels) == resolve_members(prediction, labels)
        case _:
            return are_equal_texts(gold, prediction)
