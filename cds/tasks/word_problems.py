"""Generate arithmetic word problems in five levels."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from cds.storage.hashing import stable_hash
from cds.types import Example

# For levels 1 to 5, the operators allowed in each step.
_OPERATORS_BY_LEVEL = (("+",), ("-*",), ("+", "+-"), ("+-", "*/"), ("+-*/",) * 3)


@dataclass(frozen=True)
class _Scenario:
    """Sentence templates with the fields {n}, {owner} and {items}. `steps` is keyed by operator."""

    subject: str
    owners: tuple[str, ...]
    items: tuple[str, ...]
    opening: str
    steps: Mapping[str, tuple[str, ...]]
    question: str


_SCENARIOS = (
    _Scenario(
        "animals",
        ("pond", "field", "park", "garden", "farm"),
        ("ducks", "frogs", "rabbits", "birds", "bees"),
        "A {owner} has {n} {items}.",
        frozendict(
            {
                "+": ("{n} more arrive.", "{n} more join them."),
                "-": ("{n} of them leave.", "{n} of them go away."),
                "*": ("Their number grows {n} times.",),
                "/": ("They split into {n} equal groups, and one group stays.",),
            }
        ),
        "How many {items} are there now?",
    ),
    _Scenario(
        "money",
        ("club", "team", "class", "band", "family"),
        ("dollars", "coins", "euros"),
        "A {owner} has {n} {items}.",
        frozendict(
            {
                "+": ("It earns {n} more.", "It is given {n} more."),
                "-": ("It spends {n}.", "It gives away {n}."),
                "*": ("It multiplies its money by {n}.",),
                "/": ("It divides its money by {n}.",),
            }
        ),
        "How many {items} does it have now?",
    ),
    _Scenario(
        "shopping",
        ("shop", "stall", "market", "store"),
        ("apples", "books", "pens", "hats", "cakes", "lamps"),
        "A {owner} starts with {n} {items}.",
        frozendict(
            {
                "+": ("It buys {n} more.", "It receives {n} more."),
                "-": ("It sells {n}.", "It loses {n}."),
                "*": ("It makes its stock {n} times as large.",),
                "/": ("It packs them into {n} equal boxes and keeps one box.",),
            }
        ),
        "How many {items} does it end with?",
    ),
    _Scenario(
        "travel",
        ("bus", "train", "ferry", "tram"),
        ("people", "passengers", "students", "tourists"),
        "A {owner} carries {n} {items}.",
        frozendict(
            {
                "+": ("{n} more get on.", "It picks up {n} more."),
                "-": ("{n} get off.", "It drops off {n}."),
                "*": ("The crowd becomes {n} times as large.",),
                "/": ("They form {n} equal groups, and one group stays on.",),
            }
        ),
        "How many {items} are on it now?",
    ),
)


def generate_problems(split: str) -> Iterator[Example]:
    """Yield an infinite deterministic sequence that cycles through the levels.

    No problem repeats, within a split or across splits.
    """
    rng = random.Random(stable_hash("word problems", split))
    seen_ids: set[str] = set()
    for index in count():
        while True:
            problem = _sample_problem(rng, 1 + index % len(_OPERATORS_BY_LEVEL))
            assigned_split = "test" if stable_hash(problem.question, "split") % 2 else "train"
            if assigned_split == split and problem.id not in seen_ids:
                break
        seen_ids.add(problem.id)
        yield problem


def _sample_problem(rng: random.Random, level: int) -> Example:
    scenario = rng.choice(_SCENARIOS)
    nouns = {"owner": rng.choice(scenario.owners), "items": rng.choice(scenario.items)}
    total = rng.randint(2, 10)
    sentences = [scenario.opening.format(n=total, **nouns)]
    solution_steps = [sentences[0]]
    for operators in _OPERATORS_BY_LEVEL[level - 1]:
        candidates = [step for step in _enumerate_steps(total) if step[0] in operators]
        operator, operand, result = rng.choice(candidates)
        sentences.append(rng.choice(scenario.steps[operator]).format(n=operand))
        solution_steps.append(f"{sentences[-1]} {total} {operator} {operand} = {result}.")
        total = result
    question = " ".join([*sentences, scenario.question.format(**nouns)])
    return Example(
        id=f"{stable_hash(question):016x}",
        question=question,
        solution=" ".join([*solution_steps, f"That makes {total} {nouns['items']}."]),
        answer=str(total),
        metadata={"subject": scenario.subject, "difficulty": level},
    )


def _enumerate_steps(total: int) -> Iterator[tuple[str, int, int]]:
    """Yield each (operator, operand, result) whose result is an integer of at least 2."""
    for operand in range(2, 6):
        yield "+", operand, total + operand
        if total - operand >= 2:
            yield "-", operand, total - operand
    for operand in (2, 3):
        yield "*", operand, total * operand
        if total % operand == 0 and total > operand:
            yield "/", operand, total // operand
