"""Rewrite a LaTeX answer in a canonical form that has the same value."""

import re
import unicodedata

from cds.grading.text import fold_unicode

_TEXT_COMMAND = re.compile(r"\\(?:text(?:bf|it|rm|normal)?|mbox|math(?:rm|bf|it))\s*\{([^{}]*)\}")
_SYMBOL_TABLE = frozendict(
    str.maketrans(
        {
            "−": "-",
            "–": "-",
            "×": r"\times ",
            "·": r"\cdot ",
            "π": r"\pi ",
            "∞": r"\infty ",
            "√": r"\sqrt ",
            "±": r"\pm ",
            "°": r"^\circ",
            "÷": r"\div ",
            "≤": r"\le ",
            "≥": r"\ge ",
            "\N{UNION}": r"\cup ",
        }
    )
)
_CURRENCY_SIGN = re.compile("[¢-¥\u20a0-\u20c0]")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁻]+")
_REWRITE_RULES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^\*\*(.*)\*\*\.?$", r"\1"),  # Markdown bold
        (r"\*\* ?(-?\d+|[a-zA-Z]|\([^()]*\))", r"^{\1}"),
        (r"(?<![\w.])(\d+(?:\.\d+)?)[eE]\+?(-?)0*(\d+)(?![\w.])", r"\1\\times 10^{\2\3}"),
        (r"(?:°|\^\s*\{?\s*\\circ\s*\}?)\s*[CF]\b", ""),  # degrees of temperature
        (r"(?<=\d)(?:st|nd|rd|th|\^\{? *(?:st|nd|rd|th) *\}?)(?![a-zA-Z])", ""),  # ordinal suffix
        (r"(?<=\d)(?:,\\!\s*|\{,\}|\\,)(?=\d{3}(?!\d))", ""),  # LaTeX thousands separator
        (r"\\\\", r" \\\\ "),  # so that later rules cannot match half of a matrix row break
        (r"\\?\$|(?<!\\)\\[][()!]|\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-zA-Z])", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|~", " "),
        (r"\^\s*\{?\s*\\circ\s*\}?|\\degree", ""),
        (r"\s*(?:\\?%|\bpercent\b)", "%"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\b[bB]matrix", "pmatrix"),
        (r"(?<![\\a-zA-Z])(sqrt|pi|exp|ln|log|sin|cos|tan)(?![a-zA-Z])", r"\\\1"),
        (r"\\sqrt\s*\(([^()]*)\)", r"\\sqrt{\1}"),
        (r"\\sqrt\s*(\d+|[a-zA-Z])", r"\\sqrt{\1}"),
        (r"(?<![\d.])\.(?=\d)", "0."),
        (r"^(-?\d+) +(\d+)/(\d+)", r"\1\\frac{\2}{\3}"),  # mixed number
        (r"([_^])\{(\d+|[a-zA-Z])\}(?!\w)", r"\1\2"),
    ]
)
_COMMAND_ARGUMENT = r"\s*(\{(?:[^{}]|\{[^{}]*\})*\}|\\[a-zA-Z]+|\w)"
_FRACTION = re.compile(r"\\frac" + _COMMAND_ARGUMENT * 2)
_GROUPED_NUMBER = re.compile(r"-?[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)(?:\.\d+)?%?")

_VALUE_AND_WORDS = re.compile(
    r"(.*?(?:[\d})%]|\\pi))((?:(?: +| ?/ ?|(?<=\d)(?=[^\x00-\x7f]|[ckm][mg]\b))[^\W\d_]++\.?(?: ?\^[23])?)+)"
)
_SHORT_UNIT = re.compile(
    r"(?:[cdkmnµμ]?m|[km]?g|gm|m?l|ft|in|yd|mi|lb|oz|hr?|m?s|yr|wk|pt|qt|tb?sp|pc|[kmgt]bp?)s?"
    r"|[kmg]?(?:wh|hz)|[km][wjv]|sq|cu|[mk]ph|mpg|rpm|a|an|of"
)
VALUE_MODIFIER = re.compile(
    r"(?:hundred|thousand|[mb]illion|trillion|ten)(?:th)?s?|dozens?|half|halves"
    r"|(?:third|quarter|fourth|fifth)s?|or|and|not|to|times|plus|minus|over|divided"
    r"|power|root|factorial|than|sin|cos|tan|cot|csc|log|most|least|wrong|incorrect|maybe"
    r"|lakhs?|crores?|mill[oió]\w+|тыс\w*|м(?:лн|лрд|иллион\w*)|или|\w*[十百千万萬亿億半倍或]\w*"
)


def normalize_latex(answer: str) -> str:
    """Canonicalize whitespace, delimiters, fractions, currency and degrees. Words are kept."""
    text = _CURRENCY_SIGN.sub("", fold_unicode(answer)).translate(_SYMBOL_TABLE)
    text = _SUPERSCRIPT.sub(_convert_superscript, _VULGAR_FRACTION.sub(_convert_fraction, text))
    text = _TEXT_COMMAND.sub(r" \1 ", text).strip()
    for pattern, replacement in _REWRITE_RULES:
        text = pattern.sub(replacement, text)
    text = _FRACTION.sub(_brace_fraction_arguments, text)
    return " ".join(text.split()).removesuffix(".").strip()


def strip_units(normalized: str) -> str:
    """`4 inches per second` becomes `4`. `4 million`, `4 or more` and `4 x` are unchanged."""
    quantity = _VALUE_AND_WORDS.fullmatch(normalized)
    if quantity:
        words = re.findall(r"[^\W\d_]+", quantity[2].lower())
        if all(map(_is_unit, words)) and words[0] not in ("a", "squared", "cubed"):
            normalized = quantity[1]
    return re.sub("[, ]", "", normalized) if _GROUPED_NUMBER.fullmatch(normalized) else normalized


def _is_unit(word: str) -> bool:
    """A short run of Latin or Greek letters is a product of variables, unless it is a known unit."""
    is_latin_word = len(word) > 2 and re.search("[aeiou]", word) is not None
    is_word = is_latin_word or word[0] >= "\N{CYRILLIC CAPITAL LETTER IE WITH GRAVE}"
    return (is_word or bool(_SHORT_UNIT.fullmatch(word))) and not VALUE_MODIFIER.fullmatch(word)


def _convert_superscript(superscript: re.Match[str]) -> str:
    exponent = unicodedata.normalize("NFKC", superscript[0]).replace("\N{MINUS SIGN}", "-")
    return f"^{{{exponent}}}"


def _convert_fraction(fraction: re.Match[str]) -> str:
    numerator, denominator = unicodedata.normalize("NFKC", fraction[0]).split("\N{FRACTION SLASH}")
    return rf"\frac{{{numerator}}}{{{denominator}}}"


def _brace_fraction_arguments(fraction: re.Match[str]) -> str:
    arguments = (text if text.startswith("{") else f"{{{text}}}" for text in fraction.groups())
    return r"\frac" + "".join(arguments)
