"""Keys of a question's text. Stored ids and splits derive from them, so they must never change."""

import unicodedata

from cds.storage.hashing import compute_digest

_ID_LENGTH = 16


def compute_question_key(question: str) -> str:
    """Return a key that ignores case and spacing."""
    return "".join(unicodedata.normalize("NFC", question).casefold().split())


def compute_question_id(question: str) -> str:
    return compute_digest([compute_question_key(question)])[:_ID_LENGTH]


def compute_exact_question_id(question: str) -> str:
    """Return an id that separates `mW` from `MW`, and `1 1/2` from `11/2`."""
    return compute_digest([question, "exact"])[:_ID_LENGTH]
