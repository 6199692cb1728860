"""HTTP access to an OpenAI-compatible API, with errors that name their cause."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

lazy import openai

from cds.errors import UserError, get_first_line

_API_KEY_VARIABLE = "OPENAI_API_KEY"


@dataclass(frozen=True)
class Connection:
    url: str
    retries: int
    timeout: float

    def create_client[Client: (openai.OpenAI, openai.AsyncOpenAI)](
        self, client_class: type[Client]
    ) -> Client:
        # The client requires a key, and a server without authentication ignores it.
        return client_class(
            base_url=self.url,
            api_key=_read_api_key() or "none",
            max_retries=self.retries,
            timeout=self.timeout,
        )

    @contextmanager
    def translate_api_errors(self) -> Iterator[None]:
        try:
            yield
        except openai.APIError as error:
            api_key, reason = _read_api_key(), get_error_message(error)
            if api_key:
                reason = reason.replace(api_key, "<key>")
            # Not chained, because a server's response may echo the key.
            raise UserError(
                f"A request to {self.url} failed: {reason[:300]}. {_get_error_hint(error)}"
            ) from None


def get_error_message(error: openai.APIError) -> str:
    """The client omits the server's message if that is a string instead of an object."""
    detail = " ".join(error.body.split()) if isinstance(error.body, str) else ""
    message = get_first_line(error)
    return message if detail in message else f"{message} - {detail}"


def _read_api_key() -> str:
    return os.environ.get(_API_KEY_VARIABLE, "").strip()


def _get_error_hint(error: openai.APIError) -> str:
    match error:
        case openai.APITimeoutError():
            return "Increase backend.timeout, or decrease backend.concurrency."
        case openai.APIConnectionError():
            return "Check that the server is running, and backend.url."
        case openai.AuthenticationError():
            return f"Set the environment variable {_API_KEY_VARIABLE} to the server's key."
        case openai.NotFoundError():
            return "Check backend.url, which usually ends in /v1, backend.api and model.name."
        case openai.RateLimitError():
            return "Decrease backend.concurrency, or increase backend.retries."
        case openai.BadRequestError():
            return (
                "If the prompt exceeds the server's context length, decrease model.window or "
                "max_new_tokens. If the server rejects a field, set backend.hosted=true."
            )
        case _:
            return "See the server's log."
