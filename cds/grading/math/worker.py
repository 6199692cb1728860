"""The symbolic comparison worker: reads a JSON pair of answers per line, and prints a verdict.

It is a separate process because integer arithmetic, as in 9^9^9^9, cannot be interrupted.
"""

import contextlib
import faulthandler
import json
import logging
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
lazy import resource

from latex2sympy2_extended import NormalizationConfig, latex2sympy
from math_verify import verify
from math_verify.grader import should_treat_as_complex
from sympy import Eq, Expr, I, Symbol

_MEMORY_LIMIT_BYTES = 4 << 30
_PARSE_CACHE_SIZE = 4096
_DECIMAL = re.compile(r"(\d+)\.(\d*)\\overline\{(\d+)\}|\d+\.\d+")
_PARSER_CONFIG = NormalizationConfig(malformed_operators=True, boxed="none")


def _are_equivalent(gold_text: str, answer_text: str, parse: Callable[[str], object]) -> bool:
    gold, answer = parse(gold_text), parse(answer_text)
    if gold is None or answer is None:
        return False
    # math-verify rounds before comparing, so numbers are compared here, exactly.
    if isinstance(gold, Expr) and gold.is_number and isinstance(answer, Expr) and answer.is_number:
        difference = (gold - answer).doit()
        return bool(gold == answer or difference.equals(0))
    if isinstance(gold, Eq) and isinstance(answer, Eq) and _are_proportional(gold, answer):
        return True
    options = {"timeout_seconds": None, "allow_set_relation_comp": True, "numeric_precision": 60}
    return bool(verify(gold, answer, **options))


def _are_proportional(gold: Eq, answer: Eq) -> bool:
    """Two equations in several variables are one curve if they differ by a constant factor."""
    if len(gold.free_symbols) < 2 or not all(
        isinstance(side, Expr) for side in gold.args + answer.args
    ):
        return False
    ratio = ((gold.lhs - gold.rhs) / (answer.lhs - answer.rhs)).doit().cancel()
    return bool(ratio.is_number and ratio.is_nonzero)


def _parse_latex(text: str) -> object:
    """Return a sympy object, or None if `text` does not parse."""
    latex = _DECIMAL.sub(_convert_decimal, text).replace("%", r"\%")
    latex = re.sub(r"([_^])(\d+)", r"\1{\2}", latex)
    try:
        is_real = not should_treat_as_complex(latex)
        parsed = latex2sympy(latex, is_real=is_real, normalization_config=_PARSER_CONFIG)
    except Exception:  # The parser raises the base class.
        return None
    if not isinstance(parsed, Expr):
        return parsed
    return parsed.xreplace({symbol: I for symbol in parsed.atoms(Symbol) if symbol.name == "i"})


def _convert_decimal(decimal: re.Match[str]) -> str:
    """Return an exact fraction: 0.333333 is not 1/3, and 0.\\overline{3} is."""
    integer_part, fixed_digits, repetend = decimal.groups()
    if repetend:
        value = Fraction(f"{integer_part}.{fixed_digits}0")
        value += Fraction(int(repetend), (10 ** len(repetend) - 1) * 10 ** len(fixed_digits))
    else:
        value = Fraction(decimal[0])
    return rf"{{\frac{{{value.numerator}}}{{{value.denominator}}}}}"


def _configure_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    # The libraries log and warn about each malformed answer, and stderr is the user's terminal.
    logging.disable()
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        with contextlib.suppress(ValueError):  # The hard limit is already lower.
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT_BYTES, _MEMORY_LIMIT_BYTES))


def _serve_requests(timeout_seconds: float) -> None:
    parse = lru_cache(_PARSE_CACHE_SIZE)(_parse_latex)
    if not _are_equivalent(r"\frac{1}{2}", "0.5", parse):
        packages = "math-verify and antlr4-python3-runtime==4.9.3"
        sys.exit(f"The LaTeX parser failed its self-test. Reinstall {packages}.")
    print("ready", flush=True)
    with Path(os.devnull).open("w") as null_device:
        for line in sys.stdin:
            faulthandler.dump_traceback_later(timeout_seconds, exit=True, file=null_device)
            try:
                gold, answer = json.loads(line)
                verdict = _are_equivalent(gold, answer, parse)
            except Exception:  # sympy raises many exception types on malformed expressions.
                verdict = False
            faulthandler.cancel_dump_traceback_later()
            print(json.dumps(verdict), flush=True)


if __name__ == "__main__":
    _configure_process()
    _serve_requests(float(sys.argv[1]))
