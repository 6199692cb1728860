"""Compare answers by string rules first, and symbolically in a worker process otherwise."""

import json
import re
import subprocess
import sys
import weakref
from fractions import Fraction
from pathlib import Path

from cds.grading.math.equations import is_quantity_name, split_equation
from cds.grading.math.normalization import normalize_latex, strip_units
from cds.grading.math.notations import compare_special_notations
from cds.types import Score

MAX_ANSWER_CHARACTERS = 500

_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
_ALTERNATIVE = re.compile(r",? or (?:maybe |perhaps )?")
_SEVERAL_VALUES = re.compile(r",|\b(?:or|and)\b|\\(?:pm|cup)")
_WORKER_SCRIPT = Path(__file__).with_name("worker.py")


class MathGrader:
    """The worker starts on first use, and restarts after a comparison exceeds `timeout_seconds`."""

    def __init__(self, timeout_seconds: float = 5.0) -> None:
        self._timeout_seconds = timeout_seconds
        self._worker: subprocess.Popen[str] | None = None

    def score_prediction(self, gold: str, prediction: str | None) -> Score:
        """`5 or 6` is a hedge, unless `gold` has several values or both alternatives equal it."""
        exact_match, equivalent = self._compare_answers(gold, prediction or "")
        alternatives = _ALTERNATIVE.split((prediction or "")[:MAX_ANSWER_CHARACTERS])
        if equivalent is False and len(alternatives) > 1 and not _SEVERAL_VALUES.search(gold):
            equivalent = all(self._compare_answers(gold, text)[1] for text in alternatives)
            prediction = prediction if equivalent else None
        metrics = {"accuracy": float(bool(equivalent)), "exact_match": float(exact_match)}
        return Score(prediction, bool(equivalent), metrics, timed_out=equivalent is None)

    def _compare_answers(self, gold: str, answer: str) -> tuple[bool, bool | None]:
        """Return whether the normalized strings are equal, and the values (None on timeout)."""
        if not answer or len(answer) > max(MAX_ANSWER_CHARACTERS, len(gold)):
            return False, False
        gold, answer = normalize_latex(gold), normalize_latex(answer)
        if _remove_spaces(gold) == _remove_spaces(answer):
            return True, True
        notation_verdict = compare_special_notations(gold, answer)
        equation = split_equation(answer) if "=" not in gold else None
        if equation and not notation_verdict:
            return False, self._compare_equation(gold, *equation)
        if notation_verdict is not None:
            return False, notation_verdict
        gold, answer = strip_units(gold), strip_units(answer)
        if _remove_spaces(gold).removesuffix("%") == _remove_spaces(answer).removesuffix("%"):
            return True, True
        pairs = [(gold.removesuffix("%"), answer.removesuffix("%"))]
        if gold.endswith("%") != answer.endswith("%"):
            pairs.append((_convert_percentage(gold), _convert_percentage(answer)))
        verdicts = [self._compare_values(*pair) for pair in pairs]
        if any(verdicts):
            return False, True
        return False, None if None in verdicts else False

    def _compare_equation(self, gold: str, left_side: str, right_side: str) -> bool | None:
        """An equation gives its right side if it names a quantity, or is true."""
        verdict = self._compare_answers(gold, right_side)[1]
        if not verdict or is_quantity_name(left_side, right_side):
            return verdict
        return self._compare_answers(right_side, left_side)[1]

    def _compare_values(self, gold: str, answer: str) -> bool | None:
        if _NUMBER.fullmatch(gold) and _NUMBER.fullmatch(answer):
            return Fraction(gold) == Fraction(answer)
        worker = self._worker = self._worker or self._start_worker()
        assert worker.stdin and worker.stdout
        print(json.dumps([gold, answer]), file=worker.stdin, flush=True)
        response = worker.stdout.readline()
        if response:
            return bool(json.loads(response))
        self._finalize_worker()
        self._worker = None
        return None

    def _start_worker(self) -> subprocess.Popen[str]:
        # -P keeps the script's directory off sys.path, where it could shadow other modules.
        command = [sys.executable, "-P", str(_WORKER_SCRIPT), str(self._timeout_seconds)]
        worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._finalize_worker = weakref.finalize(self, _kill_worker, worker)
        assert worker.stdout
        if worker.stdout.readline() != "ready\n":
            raise RuntimeError("The math grader's worker failed to start; see its stderr above.")
        return worker


def _kill_worker(worker: subprocess.Popen[str]) -> None:
    with worker:
        worker.kill()


def _remove_spaces(text: str) -> str:
    # A space between digits is significant: `1 2` is not 12.
    return re.sub(r"(?<!\d) | (?!\d)", "", text)


def _convert_percentage(text: str) -> str:
    return rf"\frac{{{text[:-1]}}}{{100}}" if text.endswith("%") else text
