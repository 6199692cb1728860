"""Derive a run's settings and labels from its config."""

import logging
from pathlib import Path

from cds.config.schema import ComponentConfig, Config
from cds.runs.records import Settings
from cds.types import Record

log = logging.getLogger(__name__)

# These keys locate or decode content, which enters the identity as a hash or a revision.
_LOCATION_KEYS = frozenset(
    {"path", "url", "repository", "cache_dir", "device", "name", "train", "test", "sheet"}
    | {"encoding", "decimal_separator"}
)
# Omitted at these values, so that a run of format 1 has the same inputs as its regraded run.
_DEFAULTS_SINCE_FORMAT_2 = frozendict(metric="accuracy", system=None)
_RETRIEVING_SELECTORS = ("kate", "cds", "mmr", "dpp", "cds_local", "cone", "cached_prefix")


def extract_settings(config: Config) -> Settings:
    """Keeps only what affects results, so that `selector=uniform` is one run for every `retriever`."""
    dataset = config.dataset
    fields: Record = {
        "action": config.action,
        "dataset": _strip_locations(dataset.node),
        "test_split": dataset.test_split,
    }
    if config.action == "score":
        return Settings(**fields)
    if config.max_prompt_tokens and config.k:
        fields["max_prompt_tokens"] = config.max_prompt_tokens
    order = config.order if config.k else None
    return Settings(
        **fields,
        train_split=dataset.train_split if config.k else None,
        selector=_strip_locations(config.selector.node) if config.k else None,
        measurer=_strip_locations(config.used_measurer.node) if config.used_measurer else None,
        retriever=_strip_locations(config.retriever.node) if order == "most_similar_last" else None,
        order=order,
        k=config.k,
        seeds=config.seeds,
        scoring=config.scoring,
        max_new_tokens=config.effective_max_new_tokens,
        temperature=dataset.temperature,
        top_p=dataset.top_p if dataset.temperature else 1.0,
    )


def create_labels(config: Config) -> dict[str, str]:
    if config.completions:
        return {"dataset": config.dataset.label, "completions": config.completions.name}
    model = Path(config.model.name).name
    return {
        "dataset": config.dataset.label,
        "model": model,
        "selector": _create_selector_label(config),
    }


def _create_selector_label(config: Config) -> str:
    label = config.selector.label if config.k else "zero_shot"
    retriever = ComponentConfig.model_validate(
        config.selector.node.get("retriever", config.retriever)
    ).label
    if label == "kate" and retriever == "random":
        log.warning("KATE with random retrieval is Uniform, and is reported as that.")
        label = "uniform"
    elif label in _RETRIEVING_SELECTORS and retriever != "similarity":
        label = f"{label}_{retriever}"
    measurer = config.used_measurer
    if measurer and measurer.label != "annotated" and "measurer" in config.selector.node:
        label = f"{label}_by_{measurer.label}"
    return label


def _strip_locations(node: Record) -> Record:
    # In a class from outside cds, a `path` may change the result.
    is_built_in = str(node.get("_target_")).startswith("cds.")
    return {
        key: _strip_locations(value) if isinstance(value, dict) else value
        for key, value in node.items()
        if not (
            is_built_in
            and (key in _LOCATION_KEYS or (key, value) in _DEFAULTS_SINCE_FORMAT_2.items())
        )
    }
