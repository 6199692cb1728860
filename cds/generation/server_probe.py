"""The checks and test requests that precede a job's first request to a server."""

import logging
import re
from array import array
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

lazy import openai

from cds.errors import UserError
from cds.generation.model import PROBE_TEXT, Model
from cds.generation.server_client import get_error_message
from cds.generation.server_fingerprint import ProbeResult
from cds.generation.wire import CompletionResponse, ModelList, RequestFormat, parse_response
from cds.types import Decoding, Prompt, Record, Request

log = logging.getLogger(__name__)

_PROBE_TEXTS = (PROBE_TEXT, "a", "My honest opinion of", "def main(", "Il était une fois un")
_PROBE_TOKEN_COUNT = 6
# In the order of removal: some services accept either `top_p` or `temperature`, but not both.
_OPTIONAL_FIELDS = ("top_p", "temperature", "seed", "store")
# A reasoning model's API may return an error if the limit ends its reasoning.
_HOSTED_PROBE = Request(
    Prompt((), "Reply with OK."), array("i"), Decoding(1024, temperature=0.5, top_p=0.9)
)

# An alias is evaluated lazily, where a dataclass field's annotation would import openai.
type _Client = openai.OpenAI


@dataclass(frozen=True)
class ServerProbe:
    client: _Client
    url: str
    model: Model
    request_format: RequestFormat

    def fetch_model_metadata(self) -> Record:
        """Reads /models, because some servers accept any model name in a request."""
        body = self.client.get("/models", cast_to=bytes)
        entries = {
            entry.id: entry for entry in parse_response(ModelList, body, f"{self.url}/models").data
        }
        entry = entries.get(self.model.name) or entries.get(f"{self.model.name}:latest")
        if entry is None:
            served_names = ", ".join(islice(entries, 5)) or "no model"
            raise UserError(
                f"{self.url} serves {served_names}, not {self.model.name}. Set model.name to the "
                "served name and, if that is no Hub id, model.stand_in to the model's Hub id or "
                "directory."
            )
        length = entry.context_length
        if length and length < self.model.context_length:
            raise UserError(
                f"{self.url} has a context length of {length} tokens. Set model.window={length}."
            )
        return entry.model_dump(include={"root", "meta"}, exclude_unset=True)

    def run_probes(self) -> list[ProbeResult]:
        """Uses the completions API where it exists, because a chat template may insert the date."""
        try:
            responses = [self._complete_probe({"prompt": text}) for text in _PROBE_TEXTS]
        except openai.APIStatusError, UserError:
            if self.request_format.api == "completions":
                raise
            messages = (Prompt((), text).as_messages() for text in _PROBE_TEXTS)
            responses = [self._complete_probe({"messages": turns}) for turns in messages]
        if self.request_format.api == "completions":
            self._verify_tokenizer(*responses[:2])
        return [ProbeResult.from_response(response) for response in responses]

    def negotiate_fields(self) -> str | None:
        """Adds the fields that a hosted model rejects to `refused_fields`. Returns its version."""
        request_format, prompt = self.request_format, _HOSTED_PROBE.prompt
        is_chat = request_format.api == "chat"
        content = {"messages": prompt.as_messages()} if is_chat else {"prompt": prompt.as_text()}
        while True:
            fields = request_format.build_fields(_HOSTED_PROBE)
            try:
                return self._post(request_format.path, fields | content).model
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                message = f"{error.param} {get_error_message(error)}"
                named_fields = [
                    name
                    for name in _OPTIONAL_FIELDS
                    if name in fields and re.search(rf"\b{name}\b", message)
                ]
                if not named_fields:
                    raise
                request_format.refused_fields.append(named_fields[0])
                if named_fields[0] == "temperature":
                    log.warning(
                        "%s refuses `temperature`, so it samples with its own default.",
                        self.model.name,
                    )

    def _complete_probe(self, content: Record) -> CompletionResponse:
        is_chat = "messages" in content
        request_format = RequestFormat("chat" if is_chat else "completions", False, {})
        request = Request(Prompt((), ""), array("i"), Decoding(_PROBE_TOKEN_COUNT))
        # llama.cpp's results differ slightly when it reuses a cached prefix.
        fields = request_format.build_fields(request) | content | {"cache_prompt": False}
        with suppress(openai.BadRequestError, openai.UnprocessableEntityError):
            return self._post(request_format.path, fields | {"logprobs": is_chat or 1})
        return self._post(request_format.path, fields)

    def _post(self, path: str, fields: Record) -> CompletionResponse:
        body = self.client.post(path, body={"model": self.model.name} | fields, cast_to=bytes)
        return parse_response(CompletionResponse, body, self.url + path)

    def _verify_tokenizer(self, first: CompletionResponse, second: CompletionResponse) -> None:
        """A server accepts another tokenizer's ids without an error, so compare token counts.

        The difference between two texts' counts cancels any BOS.
        """
        if not (first.prompt_token_count and second.prompt_token_count):
            return
        counts = [len(self.model.tokenizer.encode(text)) for text in _PROBE_TEXTS[:2]]
        if first.prompt_token_count - second.prompt_token_count != counts[0] - counts[1]:
            raise UserError(
                f"The model at {self.url} does not use the tokenizer of "
                f"{self.model.checkpoint.name}. Set model.stand_in to the served model's Hub id "
                "or directory, or use backend.api=chat."
            )
