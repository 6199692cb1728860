"""Speculative decoding by prompt lookup: propose the tokens that followed the same n-gram earlier."""

# Pairs of n-gram length and draft length. A longer match is likelier to continue.
_DRAFT_RULES = ((24, 20), (10, 9), (3, 4), (1, 2))


def propose_draft_tokens(history: str, max_count: int) -> list[int]:
    """`history` holds one character for each token, so that `str.rfind` does the search."""
    for ngram_length, draft_length in _DRAFT_RULES:
        index = history.rfind(history[-ngram_length:], 0, len(history) - 1)
        if index >= 0:
            count = min(draft_length, max_count)
            following = history[index + ngram_length : index + ngram_length + count]
            return list(map(ord, (following * count)[:count]))  # A short cycle is repeated.
    return []
