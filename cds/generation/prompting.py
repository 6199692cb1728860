"""Tokenize prompts, and truncate them to the model's context length."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate, zip_longest

from cds.errors import UserError
from cds.generation.model import Model
from cds.runtime.progress import track_progress
from cds.types import Decoding, Prompt, Request

_BATCH_CHARACTER_COUNT = 500_000  # The tokenizer needs over 100 bytes per token of a batch.
_CONTEXT_CHARACTER_COUNT = 64


@dataclass(frozen=True)
class TokenizedPrompt:
    """`demonstration_indices` holds the indices of the demonstrations that remain after truncation."""

    prompt: Prompt
    tokens: array[int]
    demonstration_indices: Sequence[int]


class PromptTokenizer:
    """If `is_default_limit`, a reasoning model gets more than `max_new_tokens`."""

    def __init__(
        self,
        model: Model,
        max_new_tokens: int,
        is_default_limit: bool = False,
        max_prompt_tokens: int | None = None,
    ) -> None:
        self._max_prompt_tokens = max_prompt_tokens
        self._model = model
        self._configured_limit = max_new_tokens
        self._is_default_limit = is_default_limit

    @cached_property
    def max_new_tokens(self) -> int:
        limit = self._configured_limit
        return self._model.choose_max_new_tokens(limit) if self._is_default_limit else limit

    def validate_settings(self) -> None:
        """Raises the errors that would otherwise occur only after the pool has been embedded."""
        if self._token_budget < 1:
            raise UserError(
                f"max_new_tokens={self.max_new_tokens} leaves no tokens for a prompt: the context "
                f"length of {self._model.name} is {self._model.context_length}. "
                "Decrease max_new_tokens."
            )
        self._encode_prompt(Prompt((), "Question"))

    def check_questions_fit(self, prompts: Iterable[Prompt]) -> None:
        """Raises for the first of `prompts`, which have no demonstrations, that exceeds the budget."""
        # A token spans at least one byte, so shorter prompts need no tokenization.
        long_prompts = (
            prompt
            for prompt in prompts
            if len(self._model.render_prompt(prompt).encode()) >= self._token_budget
        )
        for prompt, tokens in self._encode_in_batches(long_prompts):
            self._check_question_fits(prompt, tokens)

    def tokenize_prompts(
        self, prompts: Sequence[Prompt], drop_orders: Sequence[Sequence[int] | None] = ()
    ) -> list[TokenizedPrompt]:
        """A prompt that exceeds the token budget loses whole demonstrations.

        Its entry in `drop_orders` lists their indices, first to be dropped first. Without one, the
        longest is dropped first.
        """
        encoded = track_progress("Tokenizing", self._encode_in_batches(prompts), total=len(prompts))
        return [
            TokenizedPrompt(prompt, tokens, list(range(len(prompt.demonstrations))))
            if len(tokens) <= self._token_budget
            else self._truncate_prompt(prompt, len(tokens), drop_order)
            for (prompt, tokens), drop_order in zip_longest(encoded, drop_orders)
        ]

    def build_likelihood_requests(
        self,
        tokenized_prompt: TokenizedPrompt,
        responses: Sequence[str],
        truncate: bool = False,
        terminate: bool = False,
    ) -> list[Request]:
        """Returns a likelihood request for each response.

        A response that exceeds the context length is truncated if `truncate`, and otherwise an error.
        If `terminate`, each includes the token that ends it, so that none is a prefix of another.
        """
        prompt, prompt_tokens = tokenized_prompt.prompt, tokenized_prompt.tokens
        context = self._model.render_prompt(prompt)[-_CONTEXT_CHARACTER_COUNT:]
        terminator = prompt.separator + prompt.question[:_CONTEXT_CHARACTER_COUNT]
        if self._model.uses_chat:
            template = self._model.chat_template
            responses = [response.lstrip(" \n") for response in responses]
            [reasoning_tokens] = self._tokenize_texts([template.empty_reasoning])
            prompt_tokens = prompt_tokens + array("i", reasoning_tokens)
            context, terminator = context + template.empty_reasoning, template.turn_terminator
        encodings = self._tokenize_continuations(context, responses)
        if terminate:
            texts = [response + terminator for response in responses]
            terminated = self._tokenize_continuations(context, texts)
            encodings = list(map(_cut_after_response, encodings, terminated, strict=True))
        token_limit = self._model.context_length - len(prompt_tokens)
        requests = []
        for response, tokens in zip(responses, encodings, strict=True):
            if not tokens:
                raise UserError(
                    f"Continuation {response[:80]!r} has no tokens. "
                    "Remove the empty choice or solution from the dataset."
                )
            if len(tokens) > token_limit and not truncate:
                raise UserError(
                    f"Continuation {response[:80]!r} has {len(tokens)} tokens; the limit is "
                    f"{token_limit}. Increase max_new_tokens={self.max_new_tokens}."
                )
            continuation = array("i", tokens[:token_limit])
            decoding = Decoding(len(continuation))
            requests.append(Request(prompt, prompt_tokens, decoding, 0, continuation))
        return requests

    def _tokenize_continuations(self, context: str, texts: Sequence[str]) -> list[list[int]]:
        """Tokenizes each text together with `context`, as it would be in a demonstration."""
        joint_texts = [context, *(context + text for text in texts)]
        context_tokens, *joint_encodings = self._tokenize_texts(joint_texts)
        return [
            tokens[len(context_tokens) :]
            if tokens[: len(context_tokens)] == context_tokens
            else self._tokenize_texts([text])[0]
            for text, tokens in zip(texts, joint_encodings, strict=True)
        ]

    @property
    def _token_budget(self) -> int:
        available = self._model.context_length - self.max_new_tokens
        return min(available, self._max_prompt_tokens or available)

    def _truncate_prompt(
        self, prompt: Prompt, token_count: int, drop_order: Sequence[int] | None
    ) -> TokenizedPrompt:
        """Drops the fewest demonstrations that make the prompt fit, in linear time."""
        demonstrations = prompt.demonstrations

        @cache
        def keep_first(count: int) -> TokenizedPrompt:
            indices = sorted(keep_order[:count])
            kept = replace(prompt, demonstrations=tuple(demonstrations[index] for index in indices))
            return TokenizedPrompt(kept, self._encode_prompt(kept), indices)

        def fits(count: int) -> bool:
            return len(keep_first(count).tokens) <= self._token_budget

        question_tokens = self._encode_prompt(replace(prompt, demonstrations=()))
        self._check_question_fits(prompt, question_tokens)
        lengths = list(map(len, self._tokenize_texts(list(map("".join, demonstrations)))))
        longest_first = sorted(range(len(lengths)), key=lambda index: -lengths[index])
        keep_order = list(drop_order or longest_first)[::-1]

        # Separators and chat markup add almost the same number of tokens to each demonstration,
        # so the estimate is at most a few steps from the exact count.
        overhead = (token_count - len(question_tokens) - sum(lengths)) / len(lengths)
        estimated_totals = accumulate(lengths[index] + overhead for index in keep_order)
        available = self._token_budget - len(question_tokens)
        count = sum(total <= available for total in estimated_totals)
        while count + 1 < len(lengths) and fits(count + 1):
            count += 1
        while not fits(count):
            count -= 1
        return keep_first(count)

    def _check_question_fits(self, prompt: Prompt, question_tokens: array[int]) -> None:
        if len(question_tokens) > self._token_budget:
            remedy = (
                f"Increase max_prompt_tokens={self._max_prompt_tokens}."
                if self._token_budget == self._max_prompt_tokens
                else f"Decrease max_new_tokens={self.max_new_tokens}, or choose a model with a "
                "longer context."
            )
            raise UserError(
                f"Question {prompt.question[:80]!r} has {len(question_tokens)} tokens without "
                f"demonstrations; the limit is {self._token_budget}. {remedy}"
            )

    def _encode_in_batches(self, prompts: Iterable[Prompt]) -> Iterator[tuple[Prompt, array[int]]]:
        batch, texts, character_count = [], [], 0
        for prompt in prompts:
            batch.append(prompt)
            texts.append(self._model.render_prompt(prompt))
            character_count += len(texts[-1])
            if character_count >= _BATCH_CHARACTER_COUNT:
                yield from zip(batch, self._encode_texts(texts), strict=True)
                batch, texts, character_count = [], [], 0
        if batch:
            yield from zip(batch, self._encode_texts(texts), strict=True)

    def _encode_prompt(self, prompt: Prompt) -> array[int]:
        return self._encode_texts([self._model.render_prompt(prompt)])[0]

    def _encode_texts(self, texts: list[str]) -> list[array[int]]:
        # A chat template may already emit the BOS. An array uses a ninth of a list's memory.
        prefix = self._prefix_tokens
        return [
            array("i", tokens if tokens[: len(prefix)] == prefix else prefix + tokens)
            for tokens in self._tokenize_texts(texts)
        ]

    def _tokenize_texts(self, texts: list[str]) -> list[list[int]]:
        batch = self._model.tokenizer(texts, add_special_tokens=False, return_attention_mask=False)
        tokens: list[list[int]] = batch["input_ids"]
        return tokens

    @cached_property
    def _prefix_tokens(self) -> list[int]:
        """The special tokens that the tokenizer prepends. A prompt omits those that it appends."""
        tokens: list[int] = self._model.tokenizer.encode("a")
        return tokens[: tokens.index(self._tokenize_texts(["a"])[0][0])]


def _cut_after_response(response_tokens: list[int], terminated_tokens: list[int]) -> list[int]:
    """Keeps the first token of the terminator, which may have merged with the response's last."""
    length = len(response_tokens)
    is_merged = terminated_tokens[:length] != response_tokens
    return terminated_tokens[: length if is_merged else length + 1]
