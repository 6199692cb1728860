"""`repeat=RUN_DIRECTORY`: generate a run again from its directory alone, and log the differences."""

import logging
import re
from itertools import count
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore

from cds.defaults import load_primary_config
from cds.errors import UserError
from cds.runs.directory import Run
from cds.runs.records import RUN_ID_LENGTH, CheckpointIdentity, RunRecord, flatten_record
from cds.storage.hashing import compute_digest
from cds.types import Record

log = logging.getLogger(__name__)

_CONFIG_NAME = "repeated_run"
_MACHINE_SPECIFIC_KEYS = ("output_dir", "cache_dir", "wandb", "experiment", "datasets", "baseline")
_FIELDS_SINCE_FORMAT_2 = ("stop_hash", "continuations_hash")


def register_config(run_directory: Path) -> str:
    """Registers the run's settings as a primary config, which overrides apply to, and returns its name."""
    record = Run.read(run_directory.expanduser()).record
    config, identity = record.config, record.identity
    if identity.action != "evaluate" or identity.model is None:
        raise UserError(
            f"{run_directory} was made by action={identity.action}. Only an evaluation can be repeated."
        )
    config["model"]["dtype"] = identity.model.dtype or "auto"
    _pin_revision(config["model"], identity.model)
    # An override of the retriever or the measurer must reach the selector, as it does in any job.
    linked_keys = [
        key for key in ("retriever", "measurer") if config["selector"].get(key) == config[key]
    ]
    if identity.encoder and "revision" in config["retriever"]:
        _pin_revision(config["retriever"], identity.encoder)
    recorded = _escape_interpolations(
        {key: config[key] for key in config if key not in _MACHINE_SPECIFIC_KEYS}
    )
    recorded["selector"] |= {key: f"${{{key}}}" for key in linked_keys}

    primary = load_primary_config()
    defaults = [
        entry for entry in primary["defaults"] if entry == "_self_" or "hydra/" in str(entry)
    ]
    ConfigStore.instance().store(_CONFIG_NAME, primary | recorded | {"defaults": defaults})
    return _CONFIG_NAME


def _pin_revision(node: Record, checkpoint: CheckpointIdentity) -> None:
    """A Hub commit can be downloaded again, and a local directory's fingerprint cannot."""
    if re.fullmatch(r"[\da-f]{40}", checkpoint.revision or ""):
        node["revision"] = checkpoint.revision


def _escape_interpolations(node: object) -> Any:
    """Also points every `cache_dir` to this machine's."""
    match node:
        case dict():
            escaped = {key: _escape_interpolations(value) for key, value in node.items()}
            return escaped | ({"cache_dir": "${cache_dir}"} if "cache_dir" in node else {})
        case list():
            return [_escape_interpolations(value) for value in node]
        case str():
            return re.sub(r"(\\*)\$\{", r"\1\1\\${", node)
        case _:
            return node


class RepeatedRun:
    """The original run, which its repeat is compared with."""

    def __init__(self, run_directory: Path) -> None:
        self._original = Run.read(run_directory.expanduser())

    def choose_output_dir(self, output_dir: Path) -> Path:
        """Returns the first attempt's directory that has no complete run.

        Its completion cache is therefore empty, or that of an interrupted attempt, which resumes.
        """
        record = self._original.record
        prefix = compute_digest([record.id, record.started])[:RUN_ID_LENGTH]
        attempts = (output_dir / "repeats" / f"{prefix}-{number}" for number in count(1))
        return next(
            directory
            for directory in attempts
            if not any(run.is_complete for run in Run.read_matching(directory, "*"))
        )

    def compare_settings(self, run: Run) -> None:
        old, new = _flatten_provenance(self._original.record), _flatten_provenance(run.record)
        unrecorded = _FIELDS_SINCE_FORMAT_2 if self._original.record.format == 1 else ()
        changed = [
            name for name in old | new if old.get(name) != new.get(name) and name not in unrecorded
        ]
        for name in changed:
            log.warning(
                "Differs from the original: %s was %r, and is %r.",
                name,
                old.get(name),
                new.get(name),
            )
        if not changed:
            log.info("Settings, data, revisions, versions and hardware are those of the original.")

    def compare_samples(self, run: Run) -> None:
        if not (self._original.is_complete and run.record.identity.action == "evaluate"):
            return
        old_engines, new_engines = self._original.record.engines, run.record.engines
        if old_engines and old_engines != new_engines:
            log.warning(
                "Differs from the original: engines was %r, and is %r.", old_engines, new_engines
            )
        originals = {(sample.seed, sample.id): sample for sample in self._original.read_samples()}
        pairs = [
            (sample, originals[sample.seed, sample.id])
            for sample in run.read_samples()
            if (sample.seed, sample.id) in originals
        ]
        log.info(
            "Of %d samples, %d have the original's completion and %d its verdict.",
            run.metrics.samples,
            sum(new.completion == old.completion for new, old in pairs),
            sum(new.correct == old.correct for new, old in pairs),
        )


def _flatten_provenance(record: RunRecord) -> Record:
    """Omits the requested encoder revision, because the identity has the resolved one."""
    environment = record.model_dump(include={"versions", "hardware", "git_commit"})
    fields = flatten_record(record.identity.to_dict() | environment)
    return {
        name: value for name, value in fields.items() if not name.endswith("retriever/revision")
    }
