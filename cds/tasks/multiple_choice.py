"""Format a multiple-choice question, with lettered choices or as a cloze."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from cds.types import Example


def format_question(stem: str, choices: Sequence[str]) -> str:
    lettered_choices = zip(ascii_uppercase, choices, strict=False)
    return stem + "".join(f"\n({letter}) {text}" for letter, text in lettered_choices)


def convert_to_cloze(example: Example) -> Example:
    """Remove the choices from the question, and replace the answer's letter with its text."""
    choices = example.metadata["choices"]
    stem = example.question.removesuffix(format_question("", choices))
    answers = [choices[ascii_uppercase.index(letter)] for letter in example.accepted_answers]
    return build_cloze(example, stem, choices, answers)


def build_cloze(
    example: Example, question: str, choices: Sequence[str], answers: Sequence[str]
) -> Example:
    """`answers` are the texts of the right `choices`."""
    metadata = {**example.metadata, "choices": choices}
    if "accepted_answers" in metadata:
        metadata["accepted_answers"] = answers
    return replace(example, question=question, answer=answers[0], metadata=metadata)
