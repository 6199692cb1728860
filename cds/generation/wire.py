"""Serialize requests and parse responses in the wire format of OpenAI's API."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from cds.errors import UserError
from cds.grading.reasoning import join_reasoning
from cds.types import Completion, Record, Request

type Api = Literal["completions", "chat"]

# vLLM, SGLang and llama.cpp default these from the checkpoint or their own command line.
_NEUTRAL_SAMPLING_FIELDS = frozendict(
    frequency_penalty=0.0,
    presence_penalty=0.0,
    top_k=-1,
    min_p=0.0,
    repetition_penalty=1.0,
    repeat_penalty=1.0,
    dry_multiplier=0,
)
_MAX_STOP_STRINGS = 4
# SGLang ends a sequence this many tokens below the context length.
_RESERVED_TOKEN_COUNT = 2


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    finish_reason: str | None = None
    text: str | None = None
    message: _Message | None = None
    logprobs: Record | None = None


class CompletionResponse(BaseModel):
    choices: list[_Choice]
    usage: Usage | None = None
    model: str | None = None

    @property
    def prompt_token_count(self) -> int | None:
        return (self.usage and self.usage.prompt_tokens) or None


class ModelEntry(BaseModel):
    model_config = ConfigDict(extra="ignore")

    id: str
    root: str | None = None
    max_model_len: int | None = None
    meta: Record | None = None

    @property
    def context_length(self) -> int | None:
        return self.max_model_len or (self.meta or {}).get("n_ctx")


class ModelList(BaseModel):
    data: list[ModelEntry]


@dataclass
class RequestFormat:
    """The fields that one server is sent. `refused_fields` are those that it has rejected."""

    api: Api
    hosted: bool
    extra_fields: Record
    refused_fields: list[str] = field(default_factory=list)

    @property
    def path(self) -> str:
        return "/chat/completions" if self.api == "chat" else "/completions"

    @property
    def limit_field(self) -> str:
        return "max_completion_tokens" if self.hosted and self.api == "chat" else "max_tokens"

    def build_fields(self, request: Request) -> Record:
        """Returns the request's body without its model and prompt."""
        if request.continuation:
            raise UserError(
                "backend=server does not compute likelihoods. Use backend=local, or another measurer."
            )
        decoding = request.decoding
        fields: Record = {
            self.limit_field: decoding.max_new_tokens,
            "temperature": decoding.temperature,
        }
        if not self.hosted:
            fields |= _NEUTRAL_SAMPLING_FIELDS | {"top_p": 1.0}
        if decoding.temperature:
            fields |= {"top_p": decoding.top_p, "seed": request.seed % 2**31}
        if decoding.stop.strings:
            fields["stop"] = list(decoding.stop.strings[:_MAX_STOP_STRINGS])
        if self.api == "chat":
            fields["store"] = False
        accepted = {name: fields[name] for name in fields if name not in self.refused_fields}
        return accepted | self.extra_fields


def parse_response[Schema: BaseModel](schema: type[Schema], body: bytes, url: str) -> Schema:
    try:
        return schema.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] != "json_invalid":
            field_path = ".".join(map(str, problem["loc"])) or "body"
            cause = f"an invalid `{field_path}` ({problem['msg']})"
        elif body.lstrip().startswith(b"<"):
            cause = "HTML instead of JSON"
        else:
            cause = "truncated or invalid JSON"
        raise UserError(
            f"{url} returned {cause}. Check that backend.url, which usually ends in /v1, is an "
            "OpenAI-compatible API, and see the server's log."
        ) from None


def parse_completion(response: CompletionResponse, request: Request, api: Api) -> Completion | None:
    """Returns None for a null reply. Rejects a completion that the server truncated."""
    choice = response.choices[0] if response.choices else _Choice()
    token_count = response.usage.completion_tokens if response.usage else None
    if choice.finish_reason == "content_filter":
        return Completion("", "content_filter", token_count)
    if choice.message and choice.message.refusal:
        return Completion(choice.message.refusal, "refusal", token_count)
    if choice.finish_reason not in ("stop", "length"):
        raise UserError(
            f"The server did not finish a completion (finish_reason: {choice.finish_reason}). "
            "See the server's log."
        )
    text = _get_text(choice, api)
    if text is None and choice.finish_reason == "stop":
        return None
    # Servers support only stop strings, so `Stop.answer_header` is applied here.
    end = request.decoding.stop.find_end(text or "")
    if end is not None or choice.finish_reason == "stop":
        return Completion((text or "")[:end], "stop", token_count)
    limit = request.decoding.max_new_tokens
    if token_count is not None and token_count < limit - _RESERVED_TOKEN_COUNT:
        raise UserError(
            f"The server truncated a completion after {token_count} of {limit} tokens. "
            "Set model.window to the server's context length, or increase the server's limits."
        )
    return Completion(text or "", "length", token_count)


def _get_text(choice: _Choice, api: Api) -> str | None:
    if api == "completions":
        return choice.text
    message = choice.message
    if message is None:
        raise UserError("The server returned a null `message`. See the server's log.")
    reasoning = message.reasoning or message.reasoning_content
    if not reasoning:
        return message.content
    if choice.finish_reason == "length":
        return join_reasoning(reasoning, message.content or None)
    return join_reasoning(reasoning, message.content) if message.content else None
