"""Convert a Mercury record to an example and its tests, removing scraping artifacts."""

import ast
import json
import math
import re
from html.parser import HTMLParser

from cds.errors import UserError, get_first_line
from cds.grading.programs.execution import Tests
from cds.grading.programs.extraction import parse_module
from cds.grading.sandbox.protocol import TestCase
from cds.storage.hashing import compute_digest
from cds.types import Example, Record

_DIFFICULTY_LEVELS = ("easy", "medium", "hard")
# Python 2 names, which parse in Python 3 and fail at runtime. A solution that calls `open`
# tampers with LeetCode's judge.
_DISALLOWED_NAMES = (
    "xrange",
    "unicode",
    "unichr",
    "basestring",
    "long",
    "cmp",
    "raw_input",
    "open",
)
_DISALLOWED_ATTRIBUTES = (
    "iteritems",
    "iterkeys",
    "itervalues",
    "has_key",
    "maxint",
    "izip",
    "izip_longest",
    "imap",
)


def parse_record(location: str, record: Record) -> tuple[Example, Tests | None]:
    """The example's solution is the fastest valid one, or empty. Training records have no tests."""
    try:
        question = record["meta_info"]["data"]["question"]
        statement = "".join(record["pretty_content"]).strip()
        statement = statement or _convert_html_to_text(question["content"] or "")
        level = 1 + _DIFFICULTY_LEVELS.index(record["difficulty"].strip().lower())
        acceptance_rate = float(json.loads(question["stats"])["acRate"].rstrip("% "))
        entries = sorted(record["solutions"], key=_parse_runtime_ms)
        solutions = [_clean_code(entry["solution"]) for entry in entries]
        tests = _parse_tests(record, solutions)
        example = Example(
            id=record["slug_name"].strip(),
            question=re.sub(r"\n{3,}", "\n\n", _clean_code(statement)).strip(),
            solution=next(filter(_is_valid_demonstration, solutions), ""),
            answer="",
            metadata={
                "difficulty": level,
                "fine_difficulty": (level, round(100 - acceptance_rate, 2)),
                "starter_code": _clean_code(record["prompt"]),
                "tests_hash": tests and compute_digest([vars(tests)]),
            },
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        reason = f"{type(error).__name__}: {get_first_line(error)}"
        message = f"{location} is not a Mercury task ({reason}). Fix or remove it."
        raise UserError(message) from error
    return example, tests


def _parse_tests(record: Record, references: list[str]) -> Tests | None:
    if record.get("test_cases") in (None, "None"):
        return None
    cases = json.loads(record["test_cases"])
    return Tests(
        entry_point=record["entry_point"],
        convert=record["convert_offline"],
        evaluate=record["evaluate_offline"],
        cases=[TestCase(input=case["input"], expected=case["expected"]) for case in cases],
        references=references,
    )


def _parse_runtime_ms(entry: Record) -> float:
    number = re.match(r"\d+(?:\.\d+)?", str(entry["runtime"]))
    return float(number[0]) if number else math.inf


def _is_valid_demonstration(solution: str) -> bool:
    module = parse_module(solution)
    nodes = list(ast.walk(module)) if module else []
    names = [node for node in nodes if isinstance(node, ast.Name)]
    assigned_names = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    free_names = {name.id for name in names} - assigned_names
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return (
        any(isinstance(node, ast.ClassDef) and node.name == "Solution" for node in nodes)
        and free_names.isdisjoint(_DISALLOWED_NAMES)
        and attributes.isdisjoint(_DISALLOWED_ATTRIBUTES)
    )


def _clean_code(text: str) -> str:
    # A line with ANSI escape codes is the scraper's log output.
    lines = text.replace("\xa0", " ").split("\n")
    return "\n".join(line.rstrip() for line in lines if "\x1b[" not in line).strip("\n")


def _convert_html_to_text(html: str) -> str:
    fragments: list[str] = []
    parser = HTMLParser()
    parser.handle_data = fragments.append  # type: ignore[method-assign,assignment]
    parser.feed(html.replace("<sup>", "^"))
    parser.close()
    return "".join(fragments)
