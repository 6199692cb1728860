"""Name runs by the settings on which they differ, so that only comparable runs share a label."""

import re
from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePath

from cds.report.results import Result
from cds.runs.metrics import group_by
from cds.runs.records import flatten_record
from cds.types import Record

SELECTOR_NAMES = frozendict(
    zero_shot="Zero-shot",
    uniform="Uniform",
    kate="KATE",
    cds="CDS",
    mmr="MMR",
    dpp="DPP",
    hardest="Hardest",
    fixed="Fixed set",
    cds_random="CDS, random retrieval",
    cds_local="Local CDS",
    cached_prefix="Cached prefix",
    coverage="Set-BSR",
    cone="ConE",
)
_PROTOCOL = (
    "grader",
    "generator_version",
    "stop_hash",
    "scoring",
    "dataset",
    "test_split",
    "max_new_tokens",
    "temperature",
    "top_p",
)
_MAX_VALUE_LENGTH = 40
_MIN_HASH_LENGTH = 12


def assign_unique_labels(results: Sequence[Result]) -> None:
    protocols = _describe_differences(
        results, lambda r: (r.question_scope, r.dataset, r.identity.action), _get_protocol_fields
    )
    models = _describe_differences(
        results, lambda r: (r.question_scope, r.model), _get_model_fields
    )
    selectors = _describe_differences(
        results, lambda r: (r.question_scope, _format_selector(r)), _get_selector_fields
    )
    pools = _describe_differences(
        [result for result in results if result.k],
        lambda r: (r.dataset, r.format_scope("limit", "pool_limit")),
        _get_pool_fields,
    )
    for result in results:
        result.protocol = ", ".join(protocols[result])
        result.model_variant = _append_details(result.model, models[result])
        result.model_label = _append_details(result.model, models[result] + protocols[result])
        details = selectors[result] + pools.get(result, [])
        result.selector_label = _append_details(_format_selector(result), details)
    # Such runs differ only in their prompts, as after an edit to a selector's code.
    for duplicates in group_by(
        results, lambda r: (r.group_key, r.setting, r.selector_label)
    ).values():
        for number, result in enumerate(duplicates if len(duplicates) > 1 else [], 1):
            result.selector_label += f" #{number}"
    for group in group_by(results, lambda result: result.group_key).values():
        for result in group:
            result.label = format_curve_label(result, group) + format_k_suffix(result, group)


def format_heading(results: Sequence[Result]) -> str:
    """Names the dataset, model, `k` and scope of runs with one `group_key`."""
    last = results[-1]  # The first may be zero-shot, which has no pool.
    varying = _find_varying_scope(results)
    scope = last.format_scope(*(name for name in last.scope if name not in varying))
    return ", ".join(
        filter(None, [last.dataset, last.model_label, format_k_values(results), scope])
    )


def format_curve_label(result: Result, group: Sequence[Result]) -> str:
    """Returns `result.label` without `k`."""
    scope = result.format_scope(*_find_varying_scope(group))
    return ", ".join(filter(None, [result.selector_label, scope]))


def get_selector_sort_key(result: Result) -> tuple[int, str]:
    """Built-in selectors sort as in `SELECTOR_NAMES`, before plug-ins."""
    names = [*SELECTOR_NAMES, result.selector]
    return names.index(result.selector), result.selector


def format_k_values(results: Sequence[Result]) -> str:
    k_values = sorted({result.k for result in results if result.k is not None})
    return "k=" + "/".join(map(str, k_values)) if k_values else ""


def format_k_suffix(result: Result, peers: Sequence[Result]) -> str:
    """Empty unless `peers` have several `k`. Zero-shot's name already gives its own."""
    has_several_k = len({peer.k for peer in peers if peer.k}) > 1
    return f", k={result.k}" if has_several_k and result.k else ""


def _find_varying_scope(group: Sequence[Result]) -> list[str]:
    values = {
        "pool_limit": {result.scope.get("pool_limit") for result in group if result.k},
        "seeds": {result.scope.get("seeds") for result in group},
    }
    return [name for name, distinct in values.items() if len(distinct) > 1]


def _format_selector(result: Result) -> str:
    """For example, "CDS, bm25 retrieval, length measurer, easy to hard"."""
    parts = [SELECTOR_NAMES.get(result.selector, result.selector)]
    retriever = get_retriever_name(result)
    if retriever not in (None, "similarity") and result.selector not in ("uniform", "cds_random"):
        parts.append(f"{retriever} retrieval")
    stored_label = result.run.record.labels.get("selector", "")
    measurer = stored_label.removeprefix(result.selector).partition("_by_")[2]
    if measurer:
        parts.append(f"{measurer.replace('_', ' ')} measurer")
    if result.order != "shuffled":
        parts.append(result.order.replace("_", " "))
    return ", ".join(parts)


def get_retriever_name(result: Result) -> str | None:
    """Returns the name of the `retriever` option, or None if the selector does not use it."""
    retriever = result.selector_config.get("retriever")
    if not retriever or retriever != result.run.record.config.get("retriever"):
        return None
    return str(retriever.get("name") or retriever["_target_"].rpartition(".")[2])


def _get_protocol_fields(result: Result) -> Record:
    identity = result.identity
    fields = {key: getattr(identity, key) for key in _PROTOCOL}
    return fields | {"questions": identity.data.questions_hash, "metric": result.primary_metric}


def _get_pool_fields(result: Result) -> Record:
    return {"train_split": result.identity.train_split, "pool": result.identity.data.pool_hash}


def _get_model_fields(result: Result) -> Record:
    return result.identity.model.to_dict() if result.identity.model else {}


def _get_selector_fields(result: Result) -> Record:
    identity = result.identity
    encoder = identity.encoder and {
        "encoder": identity.encoder.name,
        "encoder_revision": identity.encoder.revision,
    }
    components = {"measurer": identity.measurer, "order": identity.retriever, "encoder": encoder}
    budget = {"max_prompt_tokens": identity.max_prompt_tokens}
    return (identity.selector or {}) | components | budget


def _describe_differences(
    results: Sequence[Result],
    get_peer_key: Callable[[Result], Hashable],
    get_fields: Callable[[Result], Record],
) -> dict[Result, list[str]]:
    """Lists each result's values of the fields that vary among results with its peer key."""
    descriptions: dict[Result, list[str]] = {result: [] for result in results}
    for peers in group_by(results, get_peer_key).values():
        fields = {result: flatten_record(get_fields(result)) for result in peers}
        described: list[Hashable] = []
        for key in dict.fromkeys(key for own in fields.values() for key in own):
            values = {
                result: own.get(key)
                for result, own in fields.items()
                # Format 1 did not record every field, so a missing one may have any value.
                if own.get(key) is not None or result.run.record.format > 1
            }
            texts = _format_values(key.rpartition("/")[2], values)
            partition = tuple(frozenset(group) for group in group_by(texts, texts.get).values())
            is_numbered = all(" #" in text for text in texts.values())
            # A hash adds nothing to an earlier field that separates the same runs.
            if len(partition) > 1 and not (is_numbered and partition in described):
                described.append(partition)
                for result, text in texts.items():
                    if values[result] is not None and text not in descriptions[result]:
                        descriptions[result].append(text)
    return descriptions


def _format_values(name: str, values: dict[Result, object]) -> dict[Result, str]:
    """Returns `name=value`, or `name #2` where a value is a hash or too long to read."""
    texts = {result: str(value) for result, value in values.items()}
    distinct = list(dict.fromkeys(texts.values()))
    if name in ("encoder", "name"):
        base_names = {text: PurePath(text).name for text in distinct}
        if len(set(base_names.values())) == len(distinct):
            return {result: f"{name}={base_names[text]}" for result, text in texts.items()}
    if all(map(_is_readable, distinct)):
        return {result: f"{name}={text}" for result, text in texts.items()}
    name = name.removesuffix("_hash")
    return {result: f"{name} #{distinct.index(text) + 1}" for result, text in texts.items()}


def _is_readable(text: str) -> bool:
    is_hash = re.search(rf"[0-9a-f]{{{_MIN_HASH_LENGTH}}}", text) is not None
    return len(text) <= _MAX_VALUE_LENGTH and text.isprintable() and not is_hash


def _append_details(name: str, details: Sequence[str]) -> str:
    return f"{name} ({', '.join(details)})" if details else name
