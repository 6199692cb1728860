"""Decode generated tokens to text."""

from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The engine needs nothing but torch and transformers.
    from cds.generation.model import Model


class Detokenizer:
    """Decodes exactly: a leading space and a space before punctuation are kept."""

    def __init__(self, model: "Model", keep_special_tokens: bool = False) -> None:
        self._keep_special_tokens = keep_special_tokens
        self._tokenizer = model.tokenizer
        self._token_texts: dict[int, str] = {}
        self.eos_token_ids = model.eos_token_ids

    def decode(self, tokens: list[int]) -> str:
        # SentencePiece drops a text's first space, so the tokens are decoded after an anchor token.
        anchor_token, anchor_length = self._anchor
        return self._decode_verbatim([anchor_token, *tokens])[anchor_length:]

    def decode_token(self, token: int) -> str:
        """Cached. A token that holds part of a character gives U+FFFD."""
        if token not in self._token_texts:
            self._token_texts[token] = self.decode([token])
        return self._token_texts[token]

    @cached_property
    def _anchor(self) -> tuple[int, int]:
        token = self._tokenizer.encode("a", add_special_tokens=False)[-1]
        return token, len(self._decode_verbatim([token]))

    def _decode_verbatim(self, tokens: list[int]) -> str:
        return str(
            self._tokenizer.decode(
                tokens,
                skip_special_tokens=not self._keep_special_tokens,
                clean_up_tokenization_spaces=False,
            )
        )
