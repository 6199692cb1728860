"""Derive the command that creates a missing run from the overrides of similar runs."""

import re
import shlex
from collections.abc import Sequence

from cds.report.results import Result

_MODEL_GROUPS = ("model", "backend")
_COMMAND_GROUPS = ("experiment", "action", "hydra", "baseline")
_REPLACED_KEYS = ("selector", "order", "dataset")


def build_command(
    template: Result, same_model: Result | str, dataset: str, selector_overrides: Sequence[str]
) -> str:
    """`same_model` is a run of the model, or its preset. `template` gives the other overrides."""
    if isinstance(same_model, str):
        model_overrides = [f"model={same_model}"]
    else:
        overrides = same_model.run.record.overrides
        model_overrides = [item for item in overrides if _get_config_group(item) in _MODEL_GROUPS]
    dataset_groups = ("dataset", "scoring") if template.dataset != dataset else ()
    other_overrides = [
        override
        for override in template.run.record.overrides
        if _get_config_group(override) not in (*_MODEL_GROUPS, *_COMMAND_GROUPS, *dataset_groups)
        and override.partition("=")[0] not in _REPLACED_KEYS
        and override != "retriever=random"  # It would turn the selector into another row's.
    ]
    arguments = [f"dataset={dataset}", *model_overrides, *selector_overrides, *other_overrides]
    return shlex.join(["python", "run.py", *arguments])


def _get_config_group(override: str) -> str:
    return re.split(r"[./=@]", override.lstrip("+~"))[0]
