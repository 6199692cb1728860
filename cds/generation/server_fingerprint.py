"""Identify a served model by its greedy completions of fixed prompts.

A server's arithmetic varies with its load, so log-probabilities are compared with a tolerance
against the models that were seen before, instead of being hashed.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel, TypeAdapter, ValidationError
lazy from filelock import FileLock

from cds.generation.wire import CompletionResponse
from cds.storage.files import open_atomic, translate_write_errors
from cds.storage.hashing import compute_digest
from cds.types import Record

_MAX_MEAN_DIFFERENCE = 0.03  # in nats per token
_MAX_TIE_DIFFERENCE = 0.13  # one step of a bfloat16 logit between 16 and 32


class ProbeResult(BaseModel):
    """`tokens` is empty if the server reports no log-probabilities."""

    text: str
    tokens: list[tuple[str, float]]

    @classmethod
    def from_response(cls, response: CompletionResponse) -> ProbeResult:
        if not response.choices:
            return cls(text="", tokens=[])
        choice = response.choices[0]
        text = choice.text or (choice.message.model_dump_json() if choice.message else "")
        with suppress(KeyError, TypeError, ValueError):
            return cls(text=text, tokens=_read_tokens(choice.logprobs or {}))
        return cls(text=text, tokens=[])


_RESULTS_ADAPTER = TypeAdapter(list[ProbeResult])


def get_or_assign_fingerprint(results: list[ProbeResult], directory: Path | None) -> str:
    """Returns the fingerprint of a matching model in `directory`, or stores a new one there."""
    content = _RESULTS_ADAPTER.dump_json(results)
    fingerprint = compute_digest([content])
    if directory is None:
        return fingerprint
    with translate_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / ".lock"):
            for path in sorted(directory.glob("*.json")):
                with suppress(ValidationError):
                    if _is_same_model(results, _RESULTS_ADAPTER.validate_json(path.read_bytes())):
                        return path.stem
            with open_atomic(directory / f"{fingerprint}.json") as file:
                file.write(content)
    return fingerprint


def _read_tokens(logprobs: Record) -> list[tuple[str, float]]:
    """The chat API has a list of objects, and the completions API has parallel lists."""
    if "content" in logprobs:
        return [(entry["token"], entry["logprob"]) for entry in logprobs["content"]]
    return list(zip(logprobs["tokens"], logprobs["token_logprobs"], strict=True))


def _is_same_model(results: Sequence[ProbeResult], stored: Sequence[ProbeResult]) -> bool:
    if len(results) != len(stored):
        return False
    differences = []
    diverged_count = 0
    for result, other in zip(results, stored, strict=True):
        if not (result.tokens and other.tokens) and result.text != other.text:
            return False
        for (token, logprob), (other_token, other_logprob) in zip(
            result.tokens, other.tokens, strict=False
        ):
            difference = abs(logprob - other_logprob)
            if token != other_token:
                # Rounding can swap two tokens only if they are tied.
                diverged_count += 1
                if difference > _MAX_TIE_DIFFERENCE:
                    return False
                break
            differences.append(difference)
    return diverged_count < len(results) and fmean(differences or [0]) <= _MAX_MEAN_DIFFERENCE
