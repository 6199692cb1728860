"""The paper's results (Vu et al., arXiv 2411.18126), and whether a run has its settings."""

import csv
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from cds.report.naming import get_retriever_name
from cds.report.results import Result


class PaperModel(NamedTuple):
    preset: str
    name: str


MODELS = frozendict(
    {
        "meta-llama/Llama-2-7b-hf": PaperModel("llama2_7b", "Llama 2 7B"),
        "meta-llama/Llama-2-13b-hf": PaperModel("llama2_13b", "Llama 2 13B"),
        "meta-llama/Meta-Llama-3-8B": PaperModel("llama3_8b", "Llama 3 8B"),
        "mistralai/Mistral-7B-v0.1": PaperModel("mistral_7b", "Mistral 7B"),
        "Qwen/Qwen-7B": PaperModel("qwen_7b", "Qwen 7B"),
        "codellama/CodeLlama-7b-hf": PaperModel("codellama_7b", "CodeLlama-7b"),
        "codellama/CodeLlama-13b-hf": PaperModel("codellama_13b", "CodeLlama-13b"),
        "deepseek-ai/deepseek-coder-6.7b-base": PaperModel(
            "deepseek_coder_6_7b", "deepseek-coder-6.7b"
        ),
        "bigcode/starcoder2-3b": PaperModel("starcoder2_3b", "starcoder2-3b"),
    }
)
_ENCODER = "roberta-large"
_QUESTION_COUNTS_AND_TEMPERATURES = frozendict(
    math=(5000, 0.0), arc_challenge=(1172, 0.0), mercury=(256, 0.2)
)
_KEY_COLUMNS = ("model", "selector", "order", "dataset", "subset", "metric")


def get_hub_id(result: Result) -> str:
    return result.identity.model.name if result.identity.model else ""


def list_models(dataset: str) -> list[str]:
    """Returns the Hub ids of the models that the paper evaluates on `dataset`."""
    names = {model for model, _, _, own_dataset, *_ in _load_scores() if own_dataset == dataset}
    return [hub_id for hub_id, model in MODELS.items() if model.name in names]


def get_reported_score(
    hub_id: str, selector: str, order: str, dataset: str, subset: str, metric: str
) -> str:
    """Returns an empty string if the paper has no such score."""
    if hub_id not in MODELS:
        return ""
    return _load_scores().get((MODELS[hub_id].name, selector, order, dataset, subset, metric), "")


def format_row_label(result: Result) -> str:
    """Returns `selector_label`, which also names the encoder if it is not the paper's."""
    encoder = _get_swapped_encoder(result)
    if encoder is None or encoder in result.selector_label:
        return result.selector_label
    return f"{result.selector_label}, {encoder} encoder"


def has_paper_settings(result: Result) -> bool:
    identity = result.identity
    expected_data = _QUESTION_COUNTS_AND_TEMPERATURES.get(result.dataset)
    return (
        identity.model is not None
        and identity.model.name in MODELS
        and not result.nondefault_setting
        and expected_data == (identity.data.questions, identity.temperature)
        and (identity.train_split, identity.model.chat) == ("train", False)
        and identity.scoring == "generation"
        and get_retriever_name(result) in (None, "similarity", "random")
        and _get_swapped_encoder(result) is None
        and (identity.measurer or {}).get("_target_", "Annotated").endswith("Annotated")
        and not any(
            word in override
            for override in result.run.record.overrides
            for word in ("template", "window", "max_prompt_tokens")
        )
    )


def _get_swapped_encoder(result: Result) -> str | None:
    encoder = result.identity.encoder
    name = PurePath(encoder.name).name if encoder else _ENCODER
    return None if name == _ENCODER else name


@cache
def _load_scores() -> dict[tuple[str, ...], str]:
    rows = csv.DictReader(Path(__file__).with_name("paper_results.csv").read_text().splitlines())
    return {
        tuple(row[name] for name in _KEY_COLUMNS): " ± ".join(
            f"{float(row[name]):.2f}" for name in ("mean", "std") if row[name]
        )
        for row in rows
    }
