"""Send one request to a server, and verify that it read the whole prompt."""

import logging
from dataclasses import dataclass

lazy import openai

from cds.errors import UserError
from cds.generation.model import Model
from cds.generation.server_client import Connection, get_error_message
from cds.generation.wire import CompletionResponse, RequestFormat, parse_completion, parse_response
from cds.types import Completion, Message, Record, Request

log = logging.getLogger(__name__)

_CONTENT_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_PADDING = "This sentence only lengthens the prompt. "


class NullReplyError(UserError):
    """Concerns one request, so the others are still sent."""


# An alias is evaluated lazily, where a dataclass field's annotation would import openai.
type _Client = openai.AsyncOpenAI


@dataclass
class ServerSession:
    client: _Client
    connection: Connection
    model: Model
    request_format: RequestFormat
    _accepts_tokens: bool = True
    _reports_usage: bool = True
    _verified_prompt_length: int = 0

    async def complete_request(self, request: Request) -> Completion:
        for _ in range(self.connection.retries + 1):
            try:
                response = await self._send_request(request)
            except openai.BadRequestError as error:
                if error.code not in _CONTENT_FILTER_CODES:
                    raise
                return Completion("", "content_filter", 0)
            completion = parse_completion(response, request, self.request_format.api)
            if completion:
                await self._check_prompt_length(request, response.prompt_token_count)
                return completion
        raise NullReplyError(
            f"The server returned a null reply {self.connection.retries + 1} times for the question "
            f"{request.prompt.question[:60]!r}. Run the command again to retry only such questions, "
            "or use backend.api=completions, which bypasses the server's reasoning parser."
        )

    async def _send_request(self, request: Request) -> CompletionResponse:
        fields = self.request_format.build_fields(request)
        if self.request_format.api == "chat":
            return await self._post(fields | {"messages": self._build_messages(request)})
        if self._accepts_tokens:
            try:
                return await self._post(fields | {"prompt": list(request.tokens)})
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                message = get_error_message(error)
                if not ("prompt" in message and "string" in message):
                    raise
                self._accepts_tokens = False
        # Ollama accepts only text, to which it prepends the BOS.
        text = self.model.render_prompt(request.prompt)
        return await self._post(
            fields | {"prompt": text.removeprefix(self.model.tokenizer.bos_token or "")}
        )

    def _build_messages(self, request: Request) -> list[Message]:
        """A hosted model's stand-in says nothing about the roles that it accepts."""
        prompt, is_hosted = request.prompt, self.request_format.hosted
        return prompt.as_messages() if is_hosted else self.model.build_messages(prompt)

    async def _post(self, fields: Record) -> CompletionResponse:
        path = self.request_format.path
        body = await self.client.post(path, body={"model": self.model.name} | fields, cast_to=bytes)
        return parse_response(CompletionResponse, body, self.connection.url + path)

    async def _check_prompt_length(self, request: Request, read_count: int | None) -> None:
        sent_count = len(request.tokens)
        if read_count is None:
            if self._reports_usage:
                log.warning("The server reports no `usage`, so a truncated prompt is not detected.")
            self._reports_usage = False
            return
        if self.request_format.api == "completions":
            is_altered = read_count != sent_count
        else:
            is_altered = await self._is_chat_truncated(request, read_count)
        if is_altered:
            raise UserError(
                f"The server read {read_count} tokens of a prompt that has {sent_count}. Set "
                "model.window to the server's context length, and disable its prompt truncation "
                "and rewriting."
            )

    async def _is_chat_truncated(self, request: Request, read_count: int) -> bool:
        """The server's template or tokenizer may differ from ours, so a lower count proves nothing.

        A prompt is truncated if a longer first message does not increase the server's count.
        """
        sent_count = len(request.tokens)
        if self.request_format.hosted or sent_count <= max(
            read_count, self._verified_prompt_length
        ):
            return False
        messages = self._build_messages(request)
        first_message = next(message for message in messages if message["role"] == "user")
        first_message["content"] = _PADDING + first_message["content"]
        fields = self.request_format.build_fields(request) | {"max_tokens": 1, "messages": messages}
        padded_count = (await self._post(fields)).prompt_token_count
        if padded_count is not None and padded_count <= read_count:
            return True
        self._verified_prompt_length = max(self._verified_prompt_length, sent_count)
        return False
