"""Convert difficulty labels to numbers. Labels are never sorted alphabetically."""

import re
from collections.abc import Callable, Mapping, Sequence

from cds.errors import UserError
from cds.tasks.tables.cells import normalize_column_name

# Commas separate the ranks, from easy to hard, and slashes separate synonyms.
_DIFFICULTY_SCALES = (
    "trivial, very easy, easy, medium/moderate/normal, hard/difficult, very hard/very difficult/extra hard, expert",
    "beginner/basic, intermediate, advanced, expert",
    "very low, low, medium/moderate, high, very high",
)
_NUMERIC_LABEL = re.compile(r"(\D*?)((?<!\w)-)?(\d+(?:[.,]\d+)?|\.\d+)([eE][-+]?\d{1,2})?(\D*)")
_UNKNOWN_LABEL = re.compile(r"|n/?a|nan|null|none|unknown|-|\D*\?", re.IGNORECASE)


def parse_difficulties(
    location_by_label: Mapping[str, str],
    order: Sequence[str] | None,
) -> dict[str, float | None]:
    """Map each label to its difficulty, or None. `order` lists the labels from easy to hard."""
    known_labels = [label for label in location_by_label if not _UNKNOWN_LABEL.fullmatch(label)]
    if order:
        difficulties = _rank_in_order(list(location_by_label), order)
    else:
        word_rankings = (_rank_on_scale(known_labels, scale) for scale in _DIFFICULTY_SCALES)
        difficulties = max([_parse_numeric_labels(known_labels), *word_rankings], key=len)
    for label in known_labels:
        if label not in difficulties:
            raise UserError(
                f"{location_by_label[label]}: cannot rank the difficulty {label[:40]!r} among the "
                "other labels. Correct it, or list all labels from easy to hard, as in "
                "dataset.difficulty_order=[first,second,third]."
            )
    return {label: difficulties.get(label) for label in location_by_label}


def _rank_in_order(labels: Sequence[str], order: Sequence[str]) -> dict[str, float]:
    """An exact match takes precedence, so that `A-` and `A` keep separate ranks."""
    difficulties: dict[str, float] = {}
    for get_key in (normalize_column_name, str.casefold, str):
        rank_by_key = {get_key(label): rank for rank, label in enumerate(order, 1)}
        difficulties |= _look_up_ranks(labels, rank_by_key, get_key)
    return difficulties


def _look_up_ranks(
    labels: Sequence[str], rank_by_key: Mapping[str, int], get_key: Callable[[str], str]
) -> dict[str, float]:
    keys = {label: get_key(label) for label in labels}
    return {label: rank_by_key[key] for label, key in keys.items() if key in rank_by_key}


def _rank_on_scale(labels: Sequence[str], scale: str) -> dict[str, float]:
    """Return dense ranks, starting at 1, for the labels that are on `scale`."""
    rank_by_key = {
        normalize_column_name(word): rank
        for rank, synonyms in enumerate(scale.split(","))
        for word in synonyms.split("/")
    }
    ranks = _look_up_ranks(labels, rank_by_key, normalize_column_name)
    distinct_ranks = sorted(set(ranks.values()))
    return {label: 1 + distinct_ranks.index(rank) for label, rank in ranks.items()}


def _parse_numeric_labels(labels: Sequence[str]) -> dict[str, float]:
    """Parse labels with the first label's affixes: `Grade 5` and `Year 5` are different scales."""
    difficulties: dict[str, float] = {}
    first_affixes = None
    for label in labels:
        match = _NUMERIC_LABEL.fullmatch(label)
        if not match:
            continue
        prefix, sign, digits, exponent, suffix = match.groups("")
        suffix = re.sub(r"^(st|nd|rd|th)\b", "", suffix).removesuffix("s")
        affixes = normalize_column_name(prefix), normalize_column_name(suffix)
        first_affixes = first_affixes or affixes
        has_ambiguous_comma = re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits)
        if affixes == first_affixes and not has_ambiguous_comma:
            number = float(sign + digits.replace(",", ".") + exponent)
            difficulties[label] = int(number) if number.is_integer() else number
    return difficulties
