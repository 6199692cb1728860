"""Render a model's chat template, and infer from it how the model reasons and ends a turn."""

__lazy_modules__ = ("jinja2", "transformers")

import re
from datetime import datetime
from functools import cached_property

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from cds.errors import UserError, get_first_line
from cds.grading.reasoning import HARMONY, REASONING_MARKERS, THINK, ReasoningMarkers
from cds.types import Message, Prompt, Record

# With today's date, an interrupted run would have other prompts tomorrow. This is Llama 3's default.
_FIXED_DATE = datetime(2024, 7, 26)
_CURRENT_DATE_CALL = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_PROBE_PROMPT = Prompt((), "Question")


class ChatTemplate:
    """`variables` are `model.chat_template_kwargs`, and `may_reason` is false for `model.reasoning=false`."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, variables: Record, may_reason: bool
    ) -> None:
        self._tokenizer = tokenizer
        self._variables = variables
        self._may_reason = may_reason
        self._source = _CURRENT_DATE_CALL.sub(
            lambda call: repr(_FIXED_DATE.strftime(call[2])), tokenizer.get_chat_template()
        )
        for name in variables:
            if not re.search(rf"\b{re.escape(name)}\b", self._source):
                raise UserError(
                    f"The model's chat template has no variable {name!r}, so it would have no "
                    "effect. Remove it from model.chat_template_kwargs."
                )

    def render_prompt(self, prompt: Prompt) -> str:
        return self._render_messages(self.build_messages(prompt), add_generation_prompt=True)

    def build_messages(self, prompt: Prompt) -> list[Message]:
        return prompt.as_messages(has_system_role=not prompt.system or self._has_system_role)

    @cached_property
    def turn_terminator(self) -> str:
        """The text that follows an assistant's reply."""
        messages = [*_PROBE_PROMPT.as_messages(), {"role": "assistant", "content": "Reply"}]
        return self._render_messages(messages).rpartition("Reply")[2]

    @cached_property
    def reasoning_markers(self) -> ReasoningMarkers | None:
        """None if the template has no reasoning, or closes an empty block to turn it off."""
        for markers in REASONING_MARKERS if self._may_reason else ():
            if markers.closer in self._source or markers.opener in self._source:
                return (
                    None if self._generation_prompt.rstrip().endswith(markers.closer) else markers
                )
        return None

    @property
    def opens_reasoning(self) -> bool:
        """Whether a prompt ends inside a reasoning block."""
        markers = self.reasoning_markers
        return markers is not None and self._generation_prompt.rstrip().endswith(markers.opener)

    @property
    def empty_reasoning(self) -> str:
        """The text between a prompt and the reply of a reasoning model that skips its reasoning."""
        markers = self.reasoning_markers
        if markers is None:
            return ""
        if markers == HARMONY:
            return markers.closer
        line_break = "\n" if markers == THINK else ""
        opener = "" if self.opens_reasoning else markers.opener + line_break
        return opener + line_break + markers.closer + line_break * 2

    @cached_property
    def special_reasoning_tokens(self) -> list[str]:
        """The parts of the reasoning markers that decoding would skip as special tokens."""
        marker_text = "".join(self.reasoning_markers or ())
        added_tokens = self._tokenizer.added_tokens_decoder.values()
        return [
            token.content
            for token in added_tokens
            if token.special and token.content in marker_text
        ]

    @cached_property
    def _generation_prompt(self) -> str:
        return self.render_prompt(_PROBE_PROMPT)

    @cached_property
    def _has_system_role(self) -> bool:
        """A template without one either raises an error or omits the message."""
        prompt = Prompt((), "Question", system="A system probe")
        try:
            return prompt.system in self._render_messages(prompt.as_messages())
        except UserError:
            return False

    def _render_messages(self, messages: list[Message], add_generation_prompt: bool = False) -> str:
        try:
            text = self._tokenizer.apply_chat_template(
                messages,
                chat_template=self._source,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                **self._variables,
            )
        except (TemplateError, TypeError) as error:
            raise UserError(
                f"The model's chat template failed: {get_first_line(error)}. "
                "Check model.chat_template_kwargs, or set model.chat=false."
            ) from error
        return str(text)
