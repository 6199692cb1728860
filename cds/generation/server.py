"""`backend=server`: any endpoint that implements OpenAI's completions or chat API."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field
lazy import openai

from cds.errors import UserError
from cds.generation.model import Model
from cds.generation.server_client import Connection
from cds.generation.server_fingerprint import get_or_assign_fingerprint
from cds.generation.server_probe import ServerProbe
from cds.generation.server_session import NullReplyError, ServerSession
from cds.generation.wire import Api, RequestFormat
from cds.storage.hashing import compute_digest
from cds.types import Completion, Record, Request

_OPTION_BY_RESERVED_FIELD = frozendict(
    model="model.name",
    prompt="dataset.template",
    messages="dataset.template",
    stop="dataset.template.stop",
    max_tokens="max_new_tokens",
    max_completion_tokens="max_new_tokens",
    temperature="dataset.temperature",
    top_p="dataset.top_p",
    seed="seeds",
    n="seeds",
    stream="backend.concurrency",
    store="the service's own logging settings",
    chat_template_kwargs="model.chat_template_kwargs",
)


class Server:
    """The completions API is sent token ids, so prompts and BOS equal those of `backend=local`.

    `fingerprint_directory` stores the probe results of the models that were served before.
    """

    def __init__(
        self,
        model: Model,
        url: Annotated[str, Field(pattern="^https?://")],
        api: Api = "completions",
        hosted: bool = False,
        concurrency: Annotated[int, Field(ge=1, le=1000)] = 32,
        retries: Annotated[int, Field(ge=0, le=100)] = 5,
        timeout: Annotated[float, Field(gt=0)] = 600,
        extra_body: Record | None = None,
        fingerprint_directory: Path | None = None,
    ) -> None:
        self._model = model
        self._connection = Connection(url.rstrip("/"), retries, timeout)
        self._concurrency = concurrency
        self._fingerprint_directory = fingerprint_directory
        self._extra_body = _build_extra_body(model, api, hosted, extra_body or {})
        self._format = RequestFormat(api, hosted, dict(self._extra_body))
        self._listed_metadata: Record = {}
        self._sent_fields: Record | None = None

    def describe(self) -> Record:
        return self._description

    def describe_format_1(self) -> Record | None:
        """Format 1 identified a served model by its URL and listing, and had no `extra_body`."""
        if self._extra_body:
            return None
        fields = {name: self._description[name] for name in ("backend", "api", "hosted")}
        return fields | {"url": self._connection.url, "served": self._listed_metadata}

    def fingerprint(self) -> Record:
        return self._description

    def get_engine_info(self) -> Record | None:
        return self._sent_fields and {"engine": "server", "request": self._sent_fields}

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        """If a request exhausts its retries, yields those in flight and then raises its error."""
        self._sent_fields = self._format.build_fields(requests[0])
        if "seed" in self._sent_fields:
            self._sent_fields["seed"] = "per request"
        pending_indices = iter(_sort_request_indices(requests))
        with self._connection.translate_api_errors(), asyncio.Runner() as runner:
            client = self._connection.create_client(openai.AsyncOpenAI)
            session = ServerSession(client, self._connection, self._model, self._format)
            in_flight: dict[asyncio.Task[Completion], int] = {}
            errors: list[BaseException] = []
            try:
                while True:
                    is_failing = len(errors) >= self._concurrency or not all(
                        isinstance(error, NullReplyError) for error in errors
                    )
                    free_slot_count = 0 if is_failing else self._concurrency - len(in_flight)
                    for index in islice(pending_indices, free_slot_count):
                        coroutine = session.complete_request(requests[index])
                        in_flight[runner.get_loop().create_task(coroutine)] = index
                    if not in_flight:
                        break
                    done, _ = runner.run(asyncio.wait(in_flight, return_when="FIRST_COMPLETED"))
                    for task in done:
                        index, error = in_flight.pop(task), task.exception()
                        if error:
                            errors.append(error)
                        else:
                            yield index, task.result()
                if errors:
                    raise errors[0]
            finally:
                for task in in_flight:
                    task.cancel()
                runner.run(client.close())

    @cached_property
    def _description(self) -> Record:
        connection, request_format = self._connection, self._format
        description = {
            "backend": "server",
            "api": request_format.api,
            "hosted": request_format.hosted,
        }
        with connection.translate_api_errors(), connection.create_client(openai.OpenAI) as client:
            probe = ServerProbe(client, connection.url, self._model, request_format)
            if request_format.hosted:
                self._check_chat_model()
                served = self._describe_hosted_model(probe)
            else:
                served = self._describe_listed_model(probe)
        return description | served | ({"extra_body": self._extra_body} if self._extra_body else {})

    def _describe_hosted_model(self, probe: ServerProbe) -> Record:
        version = probe.negotiate_fields()
        return {
            "url": self._connection.url,
            "served": {"model": version},
            "refused_fields": sorted(self._format.refused_fields),
        }

    def _describe_listed_model(self, probe: ServerProbe) -> Record:
        self._listed_metadata = probe.fetch_model_metadata()
        self._check_chat_model()
        results = probe.run_probes()
        # The context length is a setting of the server, and the rest describes the weights.
        meta = self._listed_metadata.get("meta") or {}
        served = {"root": self._listed_metadata.get("root")} | {
            name: value for name, value in meta.items() if name != "n_ctx"
        }
        directory = self._fingerprint_directory
        listing_hash = compute_digest([self._model.name, served])
        revision = get_or_assign_fingerprint(results, directory and directory / listing_hash)
        description = {"served": served, "revision": f"probe-{revision[:16]}"}
        if not any(result.text for result in results):
            description["url"] = self._connection.url

        special_tokens = self._model.special_reasoning_tokens
        if special_tokens and self._format.api == "completions":
            # The first field is vLLM's and SGLang's, and the second is llama.cpp's.
            fields = {"skip_special_tokens": False, "preserved_tokens": special_tokens}
            self._format.extra_fields = fields | self._extra_body
        return description

    def _check_chat_model(self) -> None:
        if self._format.api == "chat" and not self._model.uses_chat:
            raise UserError(
                f"backend.api=chat needs a chat model, and {self._model.checkpoint.name} is "
                "used as a base model. Set backend.api=completions, or model.chat=true."
            )


def _build_extra_body(model: Model, api: Api, hosted: bool, extra_body: Record) -> Record:
    for name in extra_body:
        if name in _OPTION_BY_RESERVED_FIELD:
            raise UserError(
                f"backend.extra_body cannot set `{name}`. Use {_OPTION_BY_RESERVED_FIELD[name]}."
            )
    if api == "completions" or not model.chat_template_kwargs:
        return extra_body
    if hosted:
        raise UserError(
            "A hosted API does not accept model.chat_template_kwargs. Use backend.extra_body, "
            "as in backend.extra_body='{reasoning_effort:low}'."
        )
    return extra_body | {"chat_template_kwargs": model.chat_template_kwargs}


def _sort_request_indices(requests: Sequence[Request]) -> list[int]:
    """The longest first, to fail early. Then by tokens, for hits in the server's prefix cache."""
    max_length = max(len(request.tokens) for request in requests)
    sort_keys = [(len(request.tokens) < max_length, request.tokens) for request in requests]
    return sorted(range(len(requests)), key=sort_keys.__getitem__)
