"""Keep a user's template text and subject names out of W&B, unless `wandb.upload_samples` is set."""

from cds.runs.records import Metrics, RunRecord
from cds.storage.hashing import compute_digest
from cds.types import Record

_PUBLIC_TASKS = ("cds.tasks.arc.", "cds.tasks.demo.", "cds.tasks.math.", "cds.tasks.mercury.")
_DIGEST_LENGTH = 8


def redact_template(settings: Record) -> Record:
    """Replaces each text of a config's or an identity's template with a hash, to group runs by."""
    template = settings["dataset"].get("template")
    if not template:
        return settings
    return settings | {"dataset": settings["dataset"] | {"template": _hash_texts(template)}}


def has_private_subjects(record: RunRecord) -> bool:
    has_subjects = isinstance(record.metrics, Metrics) and bool(record.metrics.by_subject)
    return has_subjects and not str(record.identity.dataset["_target_"]).startswith(_PUBLIC_TASKS)


def has_private_text(record: RunRecord) -> bool:
    """True if a report's tables or figures could show this run's subjects or template text."""
    template = record.identity.dataset.get("template")
    texts = template if isinstance(template, dict) else {}
    has_instruction = bool(texts.get("instruction") or texts.get("system"))
    has_override = any("dataset.template" in override for override in record.overrides)
    return has_instruction or has_override or has_private_subjects(record)


def _hash_texts(node: object) -> object:
    match node:
        case dict():
            return {
                key: value if key == "_target_" else _hash_texts(value)
                for key, value in node.items()
            }
        case str() | list() if node:
            return f"hash:{compute_digest([node])[:_DIGEST_LENGTH]}"
        case _:
            return node
