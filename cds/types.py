"""The records that pass between stages, and the Protocols that components implement."""

import re
import unicodedata
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, runtime_checkable

Record = dict[str, Any]
"""A JSON object, as stored in a run directory."""

Message = dict[str, str]
"""A chat turn: its `role` and `content`."""

Difficulty = float | tuple[float, ...]
"""Larger is harder."""

OrderName = Literal["shuffled", "easy_to_hard", "hard_to_easy", "most_similar_last", "as_selected"]

_CHOICE_LETTER = re.compile(r"\n\([A-Z]\) ")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_COMPLETE_LINE = re.compile(r"\s*\S.*(?=\n)")


@dataclass(frozen=True)
class Example:
    """A solved problem. Sampling and reports use `metadata["subject"]` and `metadata["difficulty"]` where present."""

    id: str
    question: str
    solution: str
    answer: str
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def accepted_answers(self) -> Sequence[str]:
        """All right answers. `metadata["accepted_answers"]` lists them where there are several."""
        return self.metadata.get("accepted_answers") or [self.answer]

    @cached_property
    def normalised_question(self) -> str:
        """Equal for copies that differ in spacing, case, the style of quotes or the order of choices."""
        text = unicodedata.normalize("NFC", self.question).translate(_STRAIGHT_QUOTES)
        stem, *choices = _CHOICE_LETTER.split(text) if "choices" in self.metadata else [text]
        normalised_choices = sorted("".join(choice.casefold().split()) for choice in choices)
        return "\n".join(["".join(stem.casefold().split()), *normalised_choices])


@dataclass(frozen=True)
class Prompt:
    """Keeps demonstrations separate, so that each can be dropped or sent as a chat turn."""

    demonstrations: tuple[tuple[str, str], ...]  # (question, response)
    question: str
    separator: str = "\n\n"
    instruction: str = ""
    system: str = ""

    def as_text(self) -> str:
        solved = [question + response for question, response in self.demonstrations]
        return _join_paragraphs(
            self.system, self.instruction, self.separator.join([*solved, self.question])
        )

    def as_messages(self, has_system_role: bool = True) -> list[Message]:
        """Without `has_system_role`, the system message precedes the first question."""
        messages = []
        for question, response in self.demonstrations:
            messages.append({"role": "user", "content": question})
            messages.append({"role": "assistant", "content": response.lstrip(" \n")})
        messages.append({"role": "user", "content": self.question})
        system = "" if has_system_role else self.system
        messages[0]["content"] = _join_paragraphs(system, self.instruction, messages[0]["content"])
        if self.system and has_system_role:
            messages.insert(0, {"role": "system", "content": self.system})
        return messages


def _join_paragraphs(system: str, instruction: str, text: str) -> str:
    return "\n\n".join([*filter(None, (system, instruction)), text])


@dataclass(frozen=True)
class Stop:
    """A completion ends before any of `strings`, or with the first line of text after `answer_header`."""

    strings: tuple[str, ...] = ()
    answer_header: str | None = None

    def find_end(self, text: str) -> int | None:
        """Returns the index at which the completion ends in `text`, or None if no stop matches."""
        indices = [text.find(string) for string in self.strings]
        if self.answer_header is not None and self.answer_header in text:
            header_end = text.index(self.answer_header) + len(self.answer_header)
            answer_line = _COMPLETE_LINE.match(text, header_end)
            indices.append(answer_line.end() if answer_line else -1)
        return min((index for index in indices if index >= 0), default=None)


@dataclass(frozen=True)
class Decoding:
    """Greedy at temperature 0."""

    max_new_tokens: int
    stop: Stop = Stop()
    temperature: float = 0.0
    top_p: float = 1.0


@dataclass(frozen=True)
class Request:
    """A tokenized prompt. With a `continuation`, the model scores it and generates nothing."""

    prompt: Prompt
    tokens: "array[int]"
    decoding: Decoding
    seed: int = 0
    continuation: "array[int] | None" = None


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: Literal["stop", "length", "refusal", "content_filter"]
    token_count: int | None  # None if the server does not report it
    log_likelihood: float | None = None  # of a request's continuation


@dataclass(frozen=True)
class Score:
    """`prediction` is None where the completion holds no answer. `metrics` are between 0 and 1."""

    prediction: str | None
    correct: bool
    metrics: Mapping[str, float]
    timed_out: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)
    """More fields for the sample. Summaries count the kinds of `failure`."""


class Task(Protocol):
    @property
    def stop(self) -> Stop: ...

    def load(self, split: str) -> list[Example]: ...

    def prompt(self, demonstrations: Sequence[Example], question: Example) -> Prompt: ...

    def score(self, example: Example, completion: str) -> Score: ...


@runtime_checkable
class FallibleScorer(Protocol):
    """A task whose scoring has prerequisites, which are checked before generation."""

    def check_can_score(self, questions: Sequence[Example]) -> None: ...


@runtime_checkable
class MultipleChoice(Protocol):
    """A task that `scoring=likelihood` can score."""

    def as_cloze(self, example: Example) -> Example:
        """Its question does not list the choices, and its answer is one of the texts in `metadata["choices"]`."""


class Solver(Protocol):
    """The job's model. It is passed to a measurer's constructor as the parameter `solver`."""

    def losses(self, examples: Sequence[Example]) -> Sequence[tuple[float, int]]:
        """The negative log-likelihood of each example's response, and its number of tokens."""

    def failure_rates(
        self, examples: Sequence[Example], attempts: int, shots: int
    ) -> Sequence[float]: ...


class Measurer(Protocol):
    def measure(self, examples: Sequence[Example]) -> Sequence[Difficulty | None]:
        """A difficulty for each example; None where it is unknown."""


class Retriever(Protocol):
    def retrieve(
        self, queries: Sequence[Example], candidates: Sequence[Example], n: int, seed: int
    ) -> Sequence[Sequence[int]]:
        """For each query, the indices of its `n` best candidates, best first. Candidates are sorted by id."""


@runtime_checkable
class Comparer(Protocol):
    """A retriever that `order=most_similar_last` can use."""

    def similarities(
        self,
        queries: Sequence[Example],
        picks: Sequence[Sequence[Example]],
        pool: Sequence[Example],
    ) -> Sequence[Sequence[float]]:
        """For each query, a score for each example in `picks`. Larger is more similar."""


class Selector(Protocol):
    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> Sequence[Sequence[Example]]:
        """For each query, `k` demonstrations. The pool is sorted by id and holds each question once."""


@runtime_checkable
class EngineReporter(Protocol):
    """A generator whose engine is recorded in run.json."""

    def get_engine_info(self) -> Record | None:
        """Returns the engine and kernels that `generate` ran on, or None before its first call."""


@runtime_checkable
class Format1Describer(Protocol):
    """A generator whose completions of format 1 are stored under another description."""

    def describe_format_1(self) -> Record | None: ...


class Generator(Protocol):
    def describe(self) -> Record:
        """Returns the model and backend properties that affect completions. Loads no weights."""

    def fingerprint(self) -> Record:
        """Returns the values that can change `describe` under equal settings. Must be fast."""

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        """Yields each request's index and completion, in the order of finishing."""
