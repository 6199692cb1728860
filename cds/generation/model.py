"""A language model's settings, config and tokenizer. Nothing here loads weights."""

__lazy_modules__ = ("transformers",)  # Python 3.12 imports this module, and has no `lazy import`.

import json
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass
from transformers import (
    AutoConfig,
    AutoTokenizer,
    GenerationConfig,
    PreTrainedTokenizerBase,
)

from cds.errors import UserError
from cds.generation.chat_template import ChatTemplate
from cds.runtime.checkpoints import Checkpoint, locate_checkpoint, translate_hub_errors
from cds.types import Message, Prompt, Record

PROBE_TEXT = (
    "A baker has 148 rolls and sells 5 of them to each of 17 customers.\nHow many rolls are left? "
    "She sells $5 \\times 17 = 85$ rolls, so 148 - 85 = 63 remain.\n\n### Next morning\n"
    "She bakes 24 more, in bags of four."
)
"""An arbitrary input for verifying an engine or a server at load."""
_REASONING_TOKEN_LIMIT = 16_384
_WHITESPACE_PROBE_TEXT = "def f(x):\n    if x:\n\n        return x . y, 'a b'"


@dataclass(frozen=True, config=ConfigDict(extra="forbid", coerce_numbers_to_str=True))
class Model:
    """The `model` config group, validated on construction. Files are read on first use."""

    name: Annotated[str, Field(min_length=1)]
    revision: str | None = None
    chat: bool | None = None
    window: Annotated[int, Field(ge=1, strict=True)] | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: str = "auto"
    trust_remote_code: bool = False
    stand_in: str | None = None
    cpu_kernels: bool = True
    gpu_kernels: Literal["flash", "triton"] = "flash"
    reasoning: bool | None = None
    chat_template_kwargs: Record | None = None

    def __getstate__(self) -> dict[str, object]:
        """Keeps the resolved revision. Omits objects whose classes may be remote code."""
        omitted = ("config", "tokenizer", "chat_template")
        return {name: value for name, value in vars(self).items() if name not in omitted}

    def render_prompt(self, prompt: Prompt) -> str:
        return self.chat_template.render_prompt(prompt) if self.uses_chat else prompt.as_text()

    def build_messages(self, prompt: Prompt) -> list[Message]:
        return self.chat_template.build_messages(prompt) if prompt.system else prompt.as_messages()

    def choose_max_new_tokens(self, dataset_limit: int) -> int:
        """A reasoning model's default leaves at least half of its context length to the prompt."""
        reasons = self.reasoning
        if reasons is None:
            reasons = self.uses_chat and self.chat_template.reasoning_markers is not None
        if not reasons:
            return dataset_limit
        return max(dataset_limit, min(_REASONING_TOKEN_LIMIT, self.context_length // 2))

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """For a served model without a readable checkpoint, `stand_in` provides the tokenizer."""
        config_key = "model.stand_in" if self.stand_in else "model.name"
        return locate_checkpoint(self.stand_in or self.name, self.revision, config_key)

    @cached_property
    def is_qwen1(self) -> bool:
        with translate_hub_errors(self.checkpoint.name, self.checkpoint.config_key):
            config = json.loads(self.checkpoint.fetch_file("config.json").read_bytes())
            return bool(config.get("model_type") == "qwen")

    @cached_property
    def config(self) -> Any:
        if self.is_qwen1:
            from cds.generation.qwen import load_qwen_config

            return load_qwen_config(self.checkpoint)
        return self.checkpoint.load_pretrained(AutoConfig, trust_remote_code=self.trust_remote_code)

    @cached_property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        if self.is_qwen1:
            from cds.generation.qwen import load_qwen_tokenizer

            return load_qwen_tokenizer(self.checkpoint)
        tokenizer: PreTrainedTokenizerBase = self.checkpoint.load_pretrained(
            AutoTokenizer, trust_remote_code=self.trust_remote_code
        )
        if self._needs_bos(tokenizer):
            tokenizer.add_bos_token = True
        tokens = tokenizer.encode(_WHITESPACE_PROBE_TEXT, add_special_tokens=False)
        decoded = str(tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
        if decoded.lstrip(" ") != _WHITESPACE_PROBE_TEXT:
            raise UserError(
                f"The tokenizer of {self.name} turns {_WHITESPACE_PROBE_TEXT!r} into {decoded!r}, "
                "so it would alter the prompts. "
                "Check its tokenizer files, or try another version of transformers."
            )
        return tokenizer

    def _needs_bos(self, tokenizer: PreTrainedTokenizerBase) -> bool:
        """transformers ignores `add_bos_token` in tokenizer_config.json if tokenizer.json exists."""
        path = self.checkpoint.directory / "tokenizer_config.json"
        if not path.is_file() or tokenizer.bos_token_id in (None, tokenizer.encode("a")[0]):
            return False
        return bool(json.loads(path.read_bytes()).get("add_bos_token"))

    @cached_property
    def chat_template(self) -> ChatTemplate:
        return ChatTemplate(
            self.tokenizer, self.chat_template_kwargs or {}, self.reasoning is not False
        )

    @property
    def special_reasoning_tokens(self) -> list[str]:
        return self.chat_template.special_reasoning_tokens if self.uses_chat else []

    @cached_property
    def eos_token_ids(self) -> frozenset[int]:
        """The EOS ids. The generation config's other fields, such as penalties, are ignored."""
        try:
            config = self.checkpoint.load_pretrained(GenerationConfig)
        except UserError:  # generation_config.json is optional.
            config = self.config.get_text_config()
        eos_ids = getattr(config, "eos_token_id", None)
        tokens = [
            self.tokenizer.eos_token_id,
            *(eos_ids if isinstance(eos_ids, list) else [eos_ids]),
        ]
        return frozenset(token for token in tokens if token is not None)

    @cached_property
    def uses_chat(self) -> bool:
        """Some base models have a chat template too. A chat model's ends each turn with an EOS."""
        if self.chat and not self.tokenizer.chat_template:
            raise UserError(
                f"{self.checkpoint.name} has no chat template. Set model.chat=false, or choose a chat model."
            )
        uses_chat = bool(self.chat)
        if self.chat is None and self.tokenizer.chat_template:
            terminator = self.chat_template.turn_terminator
            tokens = self.tokenizer.encode(terminator, add_special_tokens=False)
            uses_chat = not self.eos_token_ids.isdisjoint(tokens)
        if self.chat_template_kwargs and not uses_chat:
            raise UserError(
                f"model.chat_template_kwargs has no effect, because {self.checkpoint.name} is used "
                "as a base model. Remove it, or set model.chat=true."
            )
        return uses_chat

    @cached_property
    def context_length(self) -> int:
        text_config = self.config.get_text_config()
        native_length: int | None = getattr(text_config, "max_position_embeddings", None)
        if self.window and native_length and self.window > native_length and not self.stand_in:
            raise UserError(
                f"model.window={self.window} exceeds the context length of {self.name}, "
                f"{native_length} tokens. Decrease model.window."
            )
        length = self.window or native_length
        if not length:
            raise UserError(
                f"The config of {self.name} has no max_position_embeddings. "
                "Set model.window to its context length in tokens."
            )
        return length
