"""The likelihood of a question after a demonstration, for `selector=cone`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from cds.generation.model import Model
from cds.generation.prompting import PromptTokenizer, TokenizedPrompt
from cds.types import Completion, Decoding, Example, Prompt, Request


@dataclass(frozen=True)
class ModelQuestionScorer:
    """Implements `cds.selection.cone.QuestionScorer`."""

    render_prompt: Callable[[Sequence[Example], Example], Prompt]
    model: Model
    complete_requests: Callable[[Sequence[Request]], Sequence[Completion]]

    def compute_question_losses(self, pairs: Sequence[tuple[Example, Example]]) -> list[float]:
        """The loss is infinite if the demonstration and the question exceed the context length."""
        prompts = [self.render_prompt([demonstration], query) for demonstration, query in pairs]
        prompt_tokenizer = PromptTokenizer(self.model, 1)
        tokenized_pairs = zip(
            prompt_tokenizer.tokenize_prompts(prompts),
            prompt_tokenizer.tokenize_prompts(list(map(_replace_question, prompts))),
            strict=True,
        )
        request_by_index = {
            index: _build_request(prompt, context)
            for index, (prompt, context) in enumerate(tokenized_pairs)
            if prompt.demonstration_indices
        }
        losses = [math.inf] * len(pairs)
        if request_by_index:
            completions = self.complete_requests(list(request_by_index.values()))
            for index, completion in zip(request_by_index, completions, strict=True):
                assert completion.log_likelihood is not None
                losses[index] = -completion.log_likelihood
        return losses


def _replace_question(prompt: Prompt) -> Prompt:
    """The result's tokens differ from those of `prompt` at the first token of its question."""
    return replace(prompt, question="Y" if prompt.question.lstrip().startswith("X") else "X")


def _build_request(prompt: TokenizedPrompt, context: TokenizedPrompt) -> Request:
    token_pairs = zip(prompt.tokens, context.tokens, strict=False)
    context_length = len(list(takewhile(lambda pair: pair[0] == pair[1], token_pairs)))
    tokens, continuation = prompt.tokens[:context_length], prompt.tokens[context_length:]
    return Request(prompt.prompt, tokens, Decoding(len(continuation)), 0, continuation)
