"""Parse the answer to a multiple-choice question as the letter of one choice."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from cds.grading.commitments import Candidate
from cds.grading.extraction import HedgeError
from cds.grading.options import Mention, OptionIndex, choose_mention, remove_markup
from cds.grading.text import normalize_spelling

_BARE_LETTER = re.compile(r"(?i:option |choice )?[(\[]?([A-Za-z])[)\].:]*")
_LETTER = re.compile(
    r"(?i:\b(?:option|choice|letter|answer) )?(?:(?<![A-Za-z\d])[(\[] ?([A-Za-z]) ?[)\]]"
    r"|(?<![A-Za-z\d'°^_\\.-])(?<![a-z\d]/)([A-Z])(?:[):、]|\.(?![A-Za-z]\.)|(?![A-Za-z\d'+#^_-])))"
    r"|(?i:\b(?:option|choice) )([a-z])\b|^([a-z])\)"
)
# "A" and "I" are also words.
_LETTER_FOLLOWER = re.compile(r" (?:or|and|is|because|since|as)\b|$| ?[^\w\s]| [A-Z]\b")
_SEPARATOR = re.compile(r"[\s:.,、(—–]*(?:- )?")


def parse_choice(candidate: Candidate, choices: Sequence[str]) -> str | None:
    """A bare letter is a letter. Otherwise the text comes first, because it may begin with "A"."""
    choice_by_letter = dict(zip(ascii_uppercase, choices, strict=False))
    index = OptionIndex(choice_by_letter)
    line = remove_markup(candidate.text)
    bare_letter = _BARE_LETTER.fullmatch(normalize_spelling(line))
    if bare_letter and bare_letter[1].upper() in choice_by_letter:
        return bare_letter[1].upper()
    letter = index.find_option(candidate.text) or index.find_option(line)
    if letter:
        return letter

    plain_choices = {letter: remove_markup(text) for letter, text in choice_by_letter.items()}
    letter_mentions = _find_letters(line, plain_choices, index)
    mentions: list[Mention] = []
    text_mentions = [
        mention
        for mention in index.find_mentions(line)
        if mention.end - mention.start > 1 or line[mention.start].isdigit()
    ]
    for mention in sorted(
        letter_mentions + text_mentions, key=lambda span: (span.start, -span.end)
    ):
        if not mentions or mention.start >= mentions[-1].end:
            mentions.append(mention)
    return choose_mention(candidate, line, mentions)


def _find_letters(line: str, choice_by_letter: dict[str, str], index: OptionIndex) -> list[Mention]:
    """A mention includes the choice's text if that follows the letter."""
    mentions: list[Mention] = []
    for match in _LETTER.finditer(line):
        letter, end = match[match.lastindex or 0].upper(), match.end()
        is_word = match[0] in ("A", "I") and not _LETTER_FOLLOWER.match(line, end)
        if letter not in choice_by_letter or (mentions and match.start() < mentions[-1].end):
            continue
        rest = _SEPARATOR.sub("", line[end:], count=1)
        text = normalize_spelling(choice_by_letter[letter])
        if is_word and normalize_spelling(rest).casefold() != text.casefold():
            continue
        if rest.casefold().startswith(text.casefold()) and not rest[len(text) :][:1].isalnum():
            end = len(line) - len(rest) + len(text)
        elif match.start() == 0 and index.find_option(rest) not in (None, letter):
            raise HedgeError  # The letter is of one choice, and the text of another.
        mentions.append(Mention(match.start(), end, letter))
    return mentions
