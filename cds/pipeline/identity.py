"""Compute a run's identity. It follows the behaviour of cds's code, not its source text."""

import inspect
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from pkgutil import resolve_name

from cds.errors import UserError
from cds.generation.completion_cache import CACHE_VERSION
from cds.generation.model import Model
from cds.grading import likelihood
from cds.pipeline.prompts import CasePrompt
from cds.pipeline.scoring import get_answer_grader
from cds.runs.records import CheckpointIdentity, DataIdentity, Identity, ModelIdentity, Settings
from cds.runtime.checkpoints import locate_checkpoint
from cds.storage.hashing import compute_digest
from cds.types import Example, Record, Request, Task


def create_identity(
    settings: Settings, task: Task, data: DataIdentity, **inputs: object
) -> Identity:
    """`inputs` are the remaining fields of `Identity`, which depend on the action."""
    code = {
        "grader": get_grader_id(settings, task),
        "stop_hash": compute_digest([astuple(task.stop)]),
    }
    return Identity.model_validate(settings.to_dict() | {"data": data} | code | inputs)


def describe_data(questions: Sequence[Example], pool: Sequence[Example] = ()) -> DataIdentity:
    return DataIdentity(
        questions=len(questions),
        questions_hash=_hash_examples(questions),
        pool=len(pool),
        pool_hash=_hash_examples(pool),
    )


def describe_encoder(settings: Settings) -> CheckpointIdentity | None:
    """Returns the selector's encoder, or else the order's."""
    for retriever in ((settings.selector or {}).get("retriever"), settings.retriever):
        if retriever and "encoder" in retriever:
            name = str(retriever["encoder"])
            checkpoint = locate_checkpoint(name, retriever.get("revision"), "retriever.encoder")
            return CheckpointIdentity(name=name, revision=checkpoint.revision)
    return None


def describe_model(model: Model, backend: Record) -> ModelIdentity:
    fields = {"name": model.name, "chat": model.uses_chat, "window": model.context_length}
    return ModelIdentity.model_validate(fields | backend)


def hash_prompts(prompts: Sequence[CasePrompt]) -> str:
    """Changes when an edit to a selector or a template changes any prompt."""
    return compute_digest(prompt.tokenized_prompt.tokens.tobytes() for prompt in prompts)


def describe_requests(requests: Sequence[Request]) -> Record:
    """Returns the identity fields that determine completions, other than the prompts and settings."""
    continuations = [request.continuation.tobytes() for request in requests if request.continuation]
    return {
        "generator_version": CACHE_VERSION,
        "continuations_hash": compute_digest(continuations) if continuations else None,
    }


def get_grader_id(settings: Settings, task: Task) -> str:
    """Returns the grader's version, joined with a source hash if the task uses code from outside cds."""
    uses_likelihood = settings.scoring == "likelihood"
    version = (
        likelihood.GRADER_VERSION if uses_likelihood else getattr(task, "grader_version", None)
    )
    grader = get_answer_grader(task)
    if uses_likelihood and grader:
        version = f"{version} {grader.metric.version}".strip()
    targets = [resolve_name(target) for target in find_external_targets(settings.dataset)]
    definitions = [
        base for target in [type(task), *targets] for base in getattr(target, "__mro__", [target])
    ]
    hashed = [definition for definition in definitions if not _is_provided(definition)]
    if version and not hashed:
        return str(version)
    source_hash = _hash_source_files(hashed or [type(task)])
    return f"{version}+{source_hash}" if version else source_hash


def find_external_targets(node: object) -> Iterator[str]:
    """Yields each `_target_` under a config node that names code outside cds."""
    if isinstance(node, dict):
        target = node.get("_target_")
        if isinstance(target, str) and not target.startswith("cds."):
            yield target
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from find_external_targets(child)


def _is_provided(definition: type) -> bool:
    """True for cds's and the standard library's code, whose source text is not part of an identity."""
    package = definition.__module__.partition(".")[0]
    return package == "cds" or package in sys.stdlib_module_names


def _hash_source_files(definitions: Sequence[type]) -> str:
    sources = {}
    for definition in definitions:
        try:
            path = Path(inspect.getfile(definition))
            sources[path] = path.read_bytes().replace(b"\r\n", b"\n")
        except (OSError, TypeError) as error:
            raise UserError(
                f"Cannot read the source file of {definition.__qualname__}, whose hash identifies the grader. "
                "Define it in an importable .py file."
            ) from error
    return compute_digest(sources.values())


def _hash_examples(examples: Iterable[Example]) -> str:
    return compute_digest(
        [example.id, example.question, example.solution, example.answer, dict(example.metadata)]
        for example in examples
    )
