"""Quote and escape typed overrides, so that file names and prompt text survive Hydra's grammar."""

import os
import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

_OVERRIDE = re.compile(r"(\+{0,2}([\w.@/]+)=)(.+)", re.DOTALL)
_TEXT_KEY = re.compile(r"dataset\.(?:template\..+|answer_after)")
_FLAT_LIST = re.compile(r"\[([^\[\]'\"]+)\]")
_QUOTES = "'\""
# `\${` is already escaped, and the shipped templates call these resolvers.
_INTERPOLATION_START = re.compile(r"(?<!\\)\$\{(?!if_worked:|oc\.)")
_LATEX_COMMANDS_WITH_N = (
    "nabla|natural|ncong|ne|nearrow|neg|neq|newcommand|newline|nexists|ngeq|ni|nleq|nmid|noindent|"
    "nolimits|nonumber|norm|not|notin|nparallel|nsubseteq|nu|nwarrow"
)
_NEWLINE_ESCAPE = re.compile(rf"\\\\n|\\(?!(?:{_LATEX_COMMANDS_WITH_N})(?![A-Za-z]))n")


def escape_override(argument: str) -> str:
    """Returns `argument` in Hydra's grammar. An option, such as `--cfg`, is unchanged."""
    match = _OVERRIDE.fullmatch(argument)
    if not match:
        return argument
    prefix, key, value = match.groups()
    is_text = bool(_TEXT_KEY.fullmatch(key))
    is_path = os.path.exists(os.path.expanduser(value.strip(_QUOTES)))  # noqa: PTH110, PTH111
    if is_text:
        value = _NEWLINE_ESCAPE.sub(lambda escape: "\n" if escape[0] == r"\n" else r"\n", value)
    if is_text or is_path:
        value = _INTERPOLATION_START.sub(r"\\${", value)

    has_literal_comma = (is_path and "," in value) or (is_text and ", " in value)
    flat_list = _FLAT_LIST.fullmatch(value)
    if value[0] in _QUOTES or (_is_parsable(value) and (value[0] == "[" or not has_literal_comma)):
        return prefix + value
    if flat_list:
        return f"{prefix}[{_quote_elements(flat_list[1])}]"
    return prefix + (_quote_text(value) if is_text or is_path else _quote_elements(value))


def _is_parsable(value: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    return True


def _quote_elements(text: str) -> str:
    return ",".join(_quote_text(element.strip(" ")) for element in text.split(","))


def _quote_text(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
